"""A model folder's manifest: all that is needed to prepare its inputs and weigh its outputs."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cmpr_ros.encoding.likelihood import Likelihood, from_format_1
from cmpr_ros.errors import InputError
from cmpr_ros.settings import from_mapping
from cmpr_ros.views.camera import ViewCamera

FORMAT = 2
MANIFEST = "model.json"
GRAPH_SUFFIXES = (".onnx", ".weights")


@dataclass(frozen=True)
class Manifest:
    """The content of model.json."""

    method: str
    camera: ViewCamera
    headings: int
    """Views of each keyframe in a map."""
    span: int
    """Neighbouring rows of a keyframe's summary that make up one view's descriptor."""
    scan_projection: str
    depth_model: str = ""
    """DXPR: 'default' or 'depth_anything', in the folder's `depth` subfolder."""
    likelihood: Likelihood = field(default_factory=Likelihood)
    identity: str = ""
    format: int = FORMAT


def identity_of(folder: Path, manifest: Manifest) -> str:
    """A hash of everything that a map's contents depend on. Calibration is no part of it."""
    view = [manifest.method, asdict(manifest.camera), manifest.headings, manifest.scan_projection]
    digest = hashlib.sha256(json.dumps(view).encode())
    for path in sorted(folder.iterdir()):
        if path.suffix in GRAPH_SUFFIXES and not path.name.startswith("."):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Store a manifest, with the identity of the graphs beside it."""
    content = {**asdict(manifest), "identity": identity_of(folder, manifest)}
    (folder / MANIFEST).write_text(json.dumps(content, indent=1) + "\n")


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a model whose files are whole."""
    if not (path := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model: it has no {MANIFEST}; make one with export.py")
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged; copy or export the model again") from error
    if version == 1:
        content.update(likelihood=from_format_1(content.pop("trust")), format=FORMAT)
    elif version != FORMAT:
        raise InputError(f"{folder} is a model of format {version}; upgrade cmpr_ros to use it")
    manifest = from_mapping(Manifest, content, str(path))
    if identity_of(folder, manifest) != manifest.identity:
        raise InputError(f"{folder} is damaged or incomplete; copy or export the model again")
    return manifest
