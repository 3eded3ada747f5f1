"""A model folder's manifest: all that is needed to prepare its inputs and weigh its outputs."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.settings import from_mapping
from cmpr_ros.views.camera import ViewCamera

FORMAT = 2
MANIFEST = "model.json"
GRAPH_SUFFIXES = (".onnx", ".weights")


@dataclass(frozen=True)
class Likelihood:
    """The filter's parameters, fitted at export on places that the model was not trained on."""

    weights: tuple[float, ...] = ()
    """With `bias`, these turn a pose's statistics into its log-likelihood ratio."""
    bias: float = 0.0
    curvature: float = 0.0
    """Look-alikes scatter less than right places do, so the ratio gains this times its square."""
    birth: float = -4.0
    """The log-odds of a new hypothesis before its image counts, in a map of `keyframes`."""
    keyframes: int = 1
    view_length: float = 5.0
    """Metres after which a camera's view is new evidence."""
    error_length: float = 2.0
    """Metres after which the error of its pose is a new one."""
    offset: tuple[float, ...] = (0.0,) * 6
    """The usual error of a fitted pose, along and about the view's axes. It is taken out."""
    scales: tuple[float, ...] = (1.0,) * 6
    """These turn the solver's standard deviations into those of the errors seen."""
    narrowing: float = 0.0
    """How much their log falls for each unit of log-likelihood."""
    lasting_share: float = 0.5
    """The share of a measurement's variance that the next ones repeat."""

    def ratio(self, statistics: Array) -> float:
        """The log-likelihood ratio of a pose. Before calibration, all statistics count alike."""
        if not self.weights:
            return float(statistics.sum())
        linear = float(statistics @ self.weights + self.bias)
        if self.curvature:
            linear = max(linear, -0.5 / self.curvature)
        return linear + self.curvature * linear**2

    def widening(self, ratio: float) -> float:
        """The further factor on the standard deviations of a pose with a log-likelihood ratio."""
        return math.exp(-self.narrowing * max(min(ratio, 8), -4))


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
        content = {**content, "likelihood": _from_trust(content.get("trust", {})), "format": FORMAT}
        content.pop("trust", None)
    elif version != FORMAT:
        raise InputError(f"{folder} is a model of format {version}; upgrade cmpr_ros to use it")
    manifest = from_mapping(Manifest, content, str(path))
    if identity_of(folder, manifest) != manifest.identity:
        raise InputError(f"{folder} is damaged or incomplete; copy or export the model again")
    return manifest


def _from_trust(trust: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has log-odds, with what the best look-alike typically gets and what a fix needs."""
    if not trust.get("weights"):
        return {}
    gain = 1.0
    return {
        "weights": [gain * weight for weight in trust["weights"]],
        "bias": gain * (trust["bias"] - trust["typical"]),
        "birth": 4.6 - gain * (trust["threshold"] - trust["typical"]),
        "keyframes": trust["keyframes"],
        "scales": [trust["position_scale"]] * 3 + [trust["angle_scale"]] * 3,
    }
