"""A calibration file that gives or overrides a recording's lens and mounts."""

import difflib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import from_pose, from_rows
from cmpr_ros.recordings.calibration_files import read_mapping
from cmpr_ros.recordings.images import read_image
from cmpr_ros.recordings.optics import Optics

SPELLINGS = {
    "image_width": ("width",),
    "image_height": ("height",),
    "resolution": ("imagesize",),
    "camera_matrix": ("k", "cameramat", "intrinsics", "intrinsicmatrix", "mtx"),
    "distortion_model": ("cameramodel",),
    "distortion_coefficients": (
        "d",
        "distortion",
        "distortioncoeffs",
        "distcoeffs",
        "distcoeff",
        "dist",
    ),
    "rectification_matrix": ("r", "rectification"),
    "projection_matrix": ("p", "projection"),
    "fisheye_model": (),
    "rostopic": (),
    "base_from_camera": (),
    "base_from_lidar": (),
}
"""What the tools call each of our keys, in lower case and without separators."""
MODELS = {
    **dict.fromkeys(("radtan", "radial-tangential", "none", "pinhole"), "plumb_bob"),
    **dict.fromkeys(("equi", "fisheye"), "equidistant"),
}


@dataclass(frozen=True)
class Calibration:
    """The parts that a file gives. The others come from the recording."""

    cameras: dict[str, Optics] = field(default_factory=dict)
    """By image topic, where the file gives one."""
    base_from_camera: Array | None = None
    base_from_lidar: Array | None = None

    def optics(self, topic: str = "") -> Optics | None:
        """Of the camera on a topic."""
        if len(self.cameras) < 2:
            return next(iter(self.cameras.values()), None)
        if own := self.of_camera(topic).cameras:
            return next(iter(own.values()))
        raise InputError(
            f"the calibration file has the cameras {', '.join(self.cameras)}, and none is "
            f"{topic or 'this one'}; set its 'rostopic', or remove the others"
        )

    def of_camera(self, topic: str) -> "Calibration":
        """What it says of one among several cameras, which it must name."""
        for name, optics in self.cameras.items():
            if name and f"{topic}/".startswith(f"/{name.lstrip('/')}/"):
                return replace(self, cameras={name: optics})
        return Calibration(base_from_lidar=self.base_from_lidar)

    def applied_to(self, camera: Camera, rectification: str = "auto") -> Camera:
        """The camera of an image file, with the calibration's parts in place of its own."""
        if optics := self.optics():
            optics = optics.sized(camera.lens.width, camera.lens.height)
            camera = replace(camera, lens=optics.lens(rectification == "rectified")[0])
        mount = self.base_from_camera
        return camera if mount is None else replace(camera, base_from_camera=mount)


def read_calibration(path: str | Path) -> Calibration:
    """Read a calibration tool's file, with optional mounts. An empty path gives nothing."""
    if not path:
        return Calibration()
    raw = read_mapping(Path(path).expanduser())
    try:
        content = _in_our_words(raw)
        chain = {
            k: _in_our_words(v)
            for k, v in raw.items()
            if str(k).rstrip("0123456789") == "cam" and isinstance(v, dict)
        }
        has_lens = any(not key.startswith("base_from") for key in content)
        cameras = {
            str(camera.get("rostopic", name)): _optics(camera)
            for name, camera in (chain or ({"": content} if has_lens else {})).items()
        }
        if not (content or cameras):
            raise InputError("it has no camera_matrix, base_from_camera or base_from_lidar")
        return Calibration(
            cameras, _mount(content, "base_from_camera"), _mount(content, "base_from_lidar")
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_image_file(
    path: Path, calibration: str, fov: float | None, rectification: str = "auto"
) -> Image:
    """An image with the lens of a calibration file, or else an ideal one of a width in degrees."""
    pixels, given = read_image(path), read_calibration(calibration)
    if not given.cameras and fov is None:
        raise InputError("an image file needs its lens; give --calibration FILE or --fov DEGREES")
    ideal = pinhole(pixels.shape[1], pixels.shape[0], 90 if given.cameras or fov is None else fov)
    return Image(pixels, given.applied_to(Camera(ideal), rectification))


def _in_our_words(content: dict[str, Any]) -> dict[str, Any]:
    """Tools add notes of their own, so only a key that is nearly one of ours is a mistake."""
    given = {_bare(key): value for key, value in content.items()}
    if "radialdistortion" in given:
        given |= _from_matlab(given)
    found = {}
    for key, others in SPELLINGS.items():
        if names := [name for name in (_bare(key), *others) if name in given]:
            found[key] = given[names[0]]
    missing = [key for key in SPELLINGS if key not in found]
    for key in content:
        if _bare(key) not in map(_bare, SPELLINGS) and (
            meant := difflib.get_close_matches(str(key), missing, 1, 0.85)
        ):
            raise InputError(f"unknown setting '{key}'; did you mean '{meant[0]}'?")
    unread = [key for key in content if re.search("^k1$|dist(?!ance|ortionmodel)", _bare(key))]
    if unread and "distortion_coefficients" in missing:
        raise InputError(
            f"'{unread[0]}' is unknown; give distortion_coefficients: [k1, k2, p1, p2, k3]"
        )
    if str(given.get("cameramodel", "pinhole")).lower() in ("omni", "ds", "eucm", "mei"):
        raise InputError(
            f"the camera model '{given['cameramodel']}' is unknown; calibrate as pinhole"
        )
    return found


def _from_matlab(given: dict[str, Any]) -> dict[str, Any]:
    """It counts pixels from 1, and rows first. Its older `IntrinsicMatrix` is transposed."""
    k = _numbers(given, "k" if "k" in given else "intrinsicmatrix", (9,)).reshape(3, 3)
    radial = _numbers(given, "radialdistortion", (2, 3))
    tangential = np.resize(_numbers(given, "tangentialdistortion", (0, 2)), 2)
    return {
        "k": (k if "k" in given else k.T) - [[0, 0, 1], [0, 0, 1], [0, 0, 0]],
        "d": [*radial[:2], *tangential, *radial[2:]],
        "imagesize": _numbers(given, "imagesize", (0, 2))[::-1],
    }


def _bare(key: object) -> str:
    return "".join(filter(str.isalnum, str(key).lower()))


def _numbers(content: dict[str, Any], key: str, counts: range | tuple[int, ...]) -> Array:
    value = content.get(key, [])
    try:
        numbers = np.array(value.get("data") if isinstance(value, dict) else value, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} must hold numbers only") from error
    if len(numbers) not in counts or not np.isfinite(numbers).all():
        raise InputError(f"{key} needs {' or '.join(str(n) for n in counts if n)} numbers")
    return numbers


def _optics(content: dict[str, Any]) -> Optics:
    k = _numbers(content, "camera_matrix", (9, 4))
    k = k.reshape(3, 3) if len(k) == 9 else np.array([[k[0], 0, k[2]], [0, k[1], k[3]], [0, 0, 1]])
    size = [*_numbers(content, "resolution", (0, 2))] or [
        _numbers(content, key, (0, 1)).sum() for key in ("image_width", "image_height")
    ]
    model = str(content.get("distortion_model", "plumb_bob")).lower()
    optics = Optics(
        (int(size[0]), int(size[1])),
        k.T if k[2, 0] else k,  # It may be written column by column.
        "equidistant" if content.get("fisheye_model") else MODELS.get(model, model),
        tuple(_numbers(content, "distortion_coefficients", range(15)).tolist()),
        np.resize(_numbers(content, "rectification_matrix", (0, 9)), (3, 3)),
        np.resize(_numbers(content, "projection_matrix", (0, 12)), (3, 4)),
    )
    optics.lens(rectified=False)  # What is wrong with it is said now, with the file's name.
    return optics


def _mount(content: dict[str, Any], key: str) -> Array | None:
    if key not in content:
        return None
    numbers = _numbers(content, key, (7, 12, 16))
    if len(numbers) == 7:
        matrix, proper = from_pose(numbers), bool(abs(np.linalg.norm(numbers[3:]) - 1) < 0.02)
    else:
        matrix = from_rows(numbers)
        proper = np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=0.02)
    if not proper or np.linalg.det(matrix) < 0:
        raise InputError(f"{key} is no rigid transform; write [x, y, z, qx, qy, qz, qw]")
    return matrix
