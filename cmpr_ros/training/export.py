"""From a training run to a model folder."""

import json
import logging
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import GRAPH_SUFFIXES, MANIFEST, Manifest, write_manifest
from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.errors import InputError
from cmpr_ros.file_names import plainly_named
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.networks.cells import CellNetwork, Cells
from cmpr_ros.networks.layers import fold
from cmpr_ros.output import STAGING, Kind, Output, require_safe
from cmpr_ros.result_files import holds_json
from cmpr_ros.training.calibration import calibrate
from cmpr_ros.training.config import TRAINING_SETTINGS, TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.depth_models import write_depth_model
from cmpr_ros.training.graphs import write_graphs
from cmpr_ros.training.methods import Network
from cmpr_ros.training.photometric import to_float
from cmpr_ros.training.run import Run
from cmpr_ros.training.whitening import whiten
from cmpr_ros.views.image_view import ImageWarp
from cmpr_ros.views.layout import STRIP_STEP, cell_camera, scan_camera
from cmpr_ros.views.scan_view import render

log = logging.getLogger(__name__)
LEAST_COSINE = 0.97
"""Between torch's output and the int8 graph's."""


class Exported(nn.Module):
    """An encoder with the inputs and outputs that the run time has."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, view: Tensor) -> tuple[Tensor, ...]:
        out = self.encoder(to_float(view) if view.dtype == torch.uint8 else view)
        if isinstance(out, Cells):
            return out.features.permute(0, 2, 3, 1), out.strips, out.scalar
        return (out,)


def _is_model(folder: Path) -> bool:
    """Even a damaged one, as long as all that an export removes is the model's own."""
    graphs = [path.name for path in folder.iterdir() if path.suffix in GRAPH_SUFFIXES]
    return (
        holds_json(folder / MANIFEST, "method", "camera", "headings", "identity")
        and all(name.partition(".")[0] in ("image", "scan") for name in graphs)
        and (
            not (folder / "depth").exists()
            or bool(json.loads((folder / MANIFEST).read_bytes())["depth_model"])
        )
    )


MODEL = Kind("a model with only its own graphs", _is_model, shape="folder")


def export(run: Run, out: Path) -> None:
    """Write, check and calibrate a model. Notes beside an earlier model in `out` are kept."""
    require_safe([Output("", out, MODEL)])
    network, corpus = run.network(), run.corpus()
    out.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=out, prefix=STAGING) as scratch,
        plainly_named(Path(scratch)) as folder,
    ):
        manifest = write_model(network, run.config, corpus, folder)
        write_manifest(folder, replace(manifest, likelihood=calibrate(folder, corpus, run.config.data.simulated_frames)))
        shutil.rmtree(out / "depth", ignore_errors=True)
        for old in [path for path in out.iterdir() if path.suffix in GRAPH_SUFFIXES]:
            old.unlink()
        # With the manifest first, an interrupted export leaves what is known as a model.
        for path in sorted(folder.iterdir(), key=lambda path: path.name != MANIFEST):
            path.replace(out / path.name)


def write_model(network: Network, config: TrainConfig, corpus: Corpus, folder: Path) -> Manifest:
    """The graphs, checked against torch on a training frame, and a manifest without calibration."""
    fold(network)
    if isinstance(network, CellNetwork) and not config.start_from:  # Its start was whitened.
        whiten(network, config, corpus)
    manifest = _manifest(config)
    for name, example in _examples(config, corpus).items():
        module = Exported(getattr(network, name)).eval()
        names = ["features", "strips", "scalar"] if config.method == "default" else ["descriptor"]
        write_graphs(module, torch.tensor(example), names, folder, name)
        with torch.no_grad():
            expected = module(torch.tensor(example))[0].numpy()
        cosine, int8 = _agreement(folder, name, example, expected), folder / f"{name}.int8.onnx"
        if not cosine >= LEAST_COSINE and int8.exists():
            log.warning(
                "%s graph: int8 loses too much (cosine %.3f), so it runs in float", name, cosine
            )
            int8.unlink()
            cosine = _agreement(folder, name, example, expected)
        log.info("%s graph: mean cosine with torch %.4f", name, cosine)
        if not cosine >= LEAST_COSINE:
            raise InputError(
                f"the {name} graph differs from torch (cosine {cosine:.3f}); did training diverge?"
            )
    if config.method == "dxpr":
        write_depth_model(config.dxpr.depth_model, folder / "depth")
    (folder / TRAINING_SETTINGS).write_text(json.dumps(asdict(config), indent=1) + "\n")
    write_manifest(folder, manifest)
    return manifest


def _agreement(folder: Path, name: str, example: Array, expected: Array) -> float:
    return float((Graph(folder, name, "cpu", 0)(example)[0] * expected).sum(axis=-1).mean())


def _manifest(config: TrainConfig) -> Manifest:
    camera = config.camera
    if config.method == "default":
        cells, strip = cell_camera(camera), 2 * STRIP_STEP
        headings = round(cells.width * 360 / cells.fov) // strip
        return Manifest("default", camera, headings, cells.width // strip, camera.projection)
    depth = config.dxpr.depth_kind if config.method == "dxpr" else ""
    return Manifest(config.method, camera, config.headings, 1, config.scan_camera.projection, depth)


def _examples(config: TrainConfig, corpus: Corpus) -> dict[str, Array]:
    frame, camera = corpus.store[0], config.camera
    lidar = scan_camera(camera) if config.method == "default" else config.scan_camera
    scan = render(lidar, frame.cloud.moved(invert(frame.cloud_from_view))).channels()[None]
    if config.method == "dxpr":
        return {"scan": scan[:, :1]}
    return {
        "image": ImageWarp(frame.lens, camera, frame.camera_from_view)(frame.pixels)[None],
        "scan": scan,
    }
