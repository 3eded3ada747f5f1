"""A camera's calibration as ROS states it: the raw lens, and the projection of rectified images."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.recordings.messages import Message

MOST_OFF_CENTRE = 0.1
"""The share of an image by which the middles of its raw and its rectified form lie apart."""


@dataclass(frozen=True)
class Optics:
    """The fields of CameraInfo. A size of zero is unknown, and so is a matrix of zeros."""

    size: tuple[int, int]
    k: Array
    model: str
    distortion: tuple[float, ...]
    r: Array = field(default_factory=lambda: np.eye(3))
    p: Array = field(default_factory=lambda: np.zeros((3, 4)))

    def lens(self, rectified: bool) -> tuple[Lens, Array]:
        """The lens, and its centre in the stereo pair's left frame."""
        has_projection = self.p[0, 0] > 0 and self.p[1, 1] > 0
        baseline = -self.p[:2, 3] / self.p.diagonal()[:2] if has_projection else np.zeros(2)
        centre = np.append(baseline, 0)
        if has_projection and (rectified or self.k[0, 0] == 0):
            return Lens(*self.size, *_intrinsics(self.p)), centre
        if rectified or not (self.model or any(self.distortion)):
            return Lens(*self.size, *_intrinsics(self.k)), centre
        return Lens(*self.size, *_intrinsics(self.k), self.model, self.distortion), centre

    def only_fits_rectified(self) -> bool:
        """Whether the raw lens is that of a larger image, as KITTI's converters write it."""
        if not (self.p[0, 0] > 0 and self.p[1, 1] > 0 and any(self.distortion) and all(self.size)):
            return False
        middle = np.array(self.size) / 2
        ray = np.append((middle - self.p[:2, 2]) / self.p.diagonal()[:2], 1)
        ray = self.r.T @ ray if self.r[2, 2] > 0.5 else ray
        offsets = [(self.k @ ray)[:2] / ray[2] - middle, self.k[:2, 2] - middle]
        return min(math.hypot(*(offset / self.size)) for offset in offsets) > MOST_OFF_CENTRE

    def sized(self, width: int, height: int) -> "Optics":
        """With an image's size, if it has none of its own."""
        if all(self.size):
            return self
        if np.abs(self.k[:2, 2] / (width, height) - 0.5).max() > MOST_OFF_CENTRE:
            raise InputError(
                f"the calibration has no image size, and its centre is not that of a {width}x"
                f"{height} image; add image_width and image_height"
            )
        return replace(self, size=(width, height))


def optics_of(info: Message) -> Optics:
    """Of a CameraInfo."""
    k, r, p, d = (
        np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float)
        for name in "krpd"  # ROS 1 has them in capitals.
    )
    size, model = (int(info.width), int(info.height)), info.distortion_model
    return Optics(size, k.reshape(3, 3), model, tuple(d.tolist()), r.reshape(3, 3), p.reshape(3, 4))


def as_published(lens: Lens, info: Message) -> Lens:
    """A lens after a CameraInfo's region of interest and binning."""
    if (roi := info.roi).width and roi.height:
        cx, cy = lens.cx - roi.x_offset, lens.cy - roi.y_offset
        lens = replace(lens, width=int(roi.width), height=int(roi.height), cx=cx, cy=cy)
    return lens.shrunk(max(int(info.binning_x), 1), max(int(info.binning_y), 1))


def _intrinsics(matrix: Array) -> tuple[float, float, float, float]:
    return float(matrix[0, 0]), float(matrix[1, 1]), float(matrix[0, 2]), float(matrix[1, 2])
