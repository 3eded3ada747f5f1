"""A model's canonical camera."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.settings import Checked, setting


@dataclass(frozen=True)
class ViewCamera(Checked):
    """A level camera that looks along x, with y to the left and z up.

    On a cylinder or a sphere, turning the camera only shifts the view sideways. Depth is the
    distance along x for a pinhole, and the distance from the z axis for the others.
    """

    projection: str = setting("cylinder", "surface", choices=("cylinder", "pinhole", "sphere"))
    width: int = setting(364, "pixels across", above=0)
    height: int = setting(126, "pixels down", above=0)
    fov: float = setting(360 * 52 / 224, "degrees across", above=0)
    up: float = setting(9.0, "degrees above the horizon")
    down: float = setting(14.5, "degrees below the horizon")

    def resized(self, width: int, height: int) -> "ViewCamera":
        """The same view at another resolution."""
        return replace(self, width=width, height=height)

    def widened(self, width: int) -> "ViewCamera":
        """A cylinder or sphere with more columns of the same size."""
        return replace(self, width=width, fov=self.fov * width / self.width)

    @cached_property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy, in pixels whose centres lie on whole numbers."""
        half, up, down = (math.radians(angle) for angle in (self.fov / 2, self.up, self.down))
        if self.projection == "pinhole":
            half = math.tan(half)
        if self.projection != "sphere":
            up, down = math.tan(up), math.tan(down)
        fy = self.height / (up + down)
        return self.width / 2 / half, fy, (self.width - 1) / 2, fy * up - 0.5

    def project(self, points: Array) -> tuple[Array, Array, Array]:
        """Column, row and depth of (N, 3) points. Those behind a pinhole get almost no depth."""
        x, y, z = np.ascontiguousarray(points.T)
        if self.projection == "pinhole":
            depth = np.maximum(x, 1e-3)
            across = y / depth
        else:
            depth = np.maximum(np.sqrt(x * x + y * y), 1e-3)
            across = np.arctan2(y, x)
        rise = np.arctan(z / depth) if self.projection == "sphere" else z / depth
        fx, fy, cx, cy = self.intrinsics
        return cx - fx * across, cy - fy * rise, depth

    @cached_property
    def rays(self) -> Array:
        """(H, W, 3) float32: the point of each pixel at depth 1."""
        fx, fy, cx, cy = self.intrinsics
        across, rise = np.meshgrid(
            (cx - np.arange(self.width)) / fx, (cy - np.arange(self.height)) / fy
        )
        if self.projection == "sphere":
            rise = np.tan(rise)
        if self.projection == "pinhole":
            return np.dstack([np.ones_like(rise), across, rise]).astype(np.float32)
        return np.dstack([np.cos(across), np.sin(across), rise]).astype(np.float32)
