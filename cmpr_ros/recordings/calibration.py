"""A calibration file that gives or overrides a recording's lens and mounts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens, pinhole
from cmpr_ros.geometry.transforms import from_pose, from_rows
from cmpr_ros.recordings.images import read_image
from cmpr_ros.recordings.recording import Camera, Image
from cmpr_ros.settings import read_yaml, refuse_unknown

LENS_KEYS = ("image_width", "image_height", "camera_matrix")
OPTIONAL_LENS_KEYS = ("distortion_model", "distortion_coefficients")
UNUSED_KEYS = ("camera_name", "rectification_matrix", "projection_matrix")
MOUNT_KEYS = ("base_from_camera", "base_from_lidar")


@dataclass(frozen=True)
class Calibration:
    """The parts that a file gives. The others come from the recording."""

    lens: Lens | None = None
    base_from_camera: Array | None = None
    base_from_lidar: Array | None = None

    def applied_to(self, camera: Camera) -> Camera:
        """The camera with the file's parts in place of its own."""
        mount = camera.base_from_camera if self.base_from_camera is None else self.base_from_camera
        return Camera(self.lens or camera.lens, mount)


def read_calibration(path: str | Path) -> Calibration:
    """Read ROS's camera YAML with optional mounts. An empty path gives nothing."""
    if not path:
        return Calibration()
    content = read_yaml(Path(path).expanduser())
    refuse_unknown(content, LENS_KEYS + OPTIONAL_LENS_KEYS + UNUSED_KEYS + MOUNT_KEYS, str(path))
    try:
        has_lens = any(key in content for key in LENS_KEYS + OPTIONAL_LENS_KEYS)
        mounts = [_mount(content, key) if key in content else None for key in MOUNT_KEYS]
        return Calibration(_lens(content) if has_lens else None, *mounts)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_image_file(path: Path, calibration: str, fov: float | None) -> Image:
    """An image with the lens of a calibration file, or else an ideal one of a width in degrees."""
    pixels, given = read_image(path), read_calibration(calibration)
    if given.lens is None and fov is None:
        raise InputError("an image file needs its lens; give --calibration FILE or --fov DEGREES")
    lens = given.lens or pinhole(pixels.shape[1], pixels.shape[0], fov or 0)
    return Image(pixels, Camera(lens, given.base_from_camera))


def _numbers(content: dict[str, Any], key: str, counts: range | tuple[int, ...]) -> Array:
    value = content.get(key, [])
    try:
        numbers = np.array(value.get("data") if isinstance(value, dict) else value, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} must hold numbers only") from error
    if len(numbers) not in counts or not np.isfinite(numbers).all():
        raise InputError(f"{key} needs {' or '.join(map(str, counts))} numbers")
    return numbers


def _lens(content: dict[str, Any]) -> Lens:
    width, height = (int(_numbers(content, key, (1,))[0]) for key in LENS_KEYS[:2])
    k = _numbers(content, "camera_matrix", (9,)).tolist()
    distortion = tuple(_numbers(content, "distortion_coefficients", range(15)).tolist())
    model = str(content.get("distortion_model", "plumb_bob"))
    return Lens(width, height, k[0], k[4], k[2], k[5], model, distortion)


def _mount(content: dict[str, Any], key: str) -> Array:
    numbers = _numbers(content, key, (7, 12, 16))
    if len(numbers) == 7:
        matrix, proper = from_pose(numbers), abs(np.linalg.norm(numbers[3:]) - 1) < 0.02
    else:
        matrix = from_rows(numbers)
        proper = np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=0.02)
    if not proper or np.linalg.det(matrix) < 0:
        raise InputError(f"{key} is no rigid transform; write [x, y, z, qx, qy, qz, qw]")
    return matrix
