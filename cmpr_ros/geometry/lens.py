"""The intrinsics of a real camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError

COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4}


@dataclass(frozen=True)
class Lens:
    """Image size and projection, in pixels whose centres lie on whole numbers."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not (self.fx > 0 and self.fy > 0 and math.isfinite(sum(numbers))):
            raise InputError(
                f"the camera is not calibrated (fx = {self.fx:g}, fy = {self.fy:g}); "
                "calibrate it, or give a calibration file"
            )
        if self.model not in COEFFICIENTS:
            raise InputError(
                f"unknown distortion model '{self.model}'; use one of {', '.join(COEFFICIENTS)}"
            )
        if any(self.distortion[COEFFICIENTS[self.model] :]):
            raise InputError(
                f"'{self.model}' takes at most {COEFFICIENTS[self.model]} distortion coefficients, "
                f"not {len(self.distortion)}; calibrate without the others"
            )

    def shrunk(self, across: int, down: int) -> "Lens":
        """The lens of the image whose pixels are averaged in blocks."""
        return replace(
            self,
            width=self.width // across,
            height=self.height // down,
            fx=self.fx / across,
            fy=self.fy / down,
            cx=(self.cx + 0.5) / across - 0.5,
            cy=(self.cy + 0.5) / down - 0.5,
        )

    def project(self, points: Array) -> tuple[Array, Array, Array]:
        """Columns, rows and an in-the-image mask for (..., 3) points in the optical frame."""
        seen = points[..., 2] > 1e-3
        depth = np.where(seen, points[..., 2], 1)
        x, y = points[..., 0] / depth, points[..., 1] / depth
        if self.model == "equidistant" or any(self.distortion):
            radius = np.hypot(x, y).clip(1e-9, 20)
            seen &= radius < self._fold_radius()
            scale = self._distort(radius) / radius
            shift_x = shift_y = 0.0
            if self.model != "equidistant":
                p1, p2 = self._coefficients()[2:4]
                shift_x = 2 * p1 * x * y + p2 * (radius**2 + 2 * x * x)
                shift_y = 2 * p2 * x * y + p1 * (radius**2 + 2 * y * y)
            x, y = x * scale + shift_x, y * scale + shift_y
        u, v = self.fx * x + self.cx, self.fy * y + self.cy
        seen &= (u > -0.5) & (u < self.width - 0.5) & (v > -0.5) & (v < self.height - 0.5)
        return u, v, seen

    def _coefficients(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * 8)[:8]

    def _distort(self, radius: Array) -> Array:
        k = self._coefficients()
        if self.model == "equidistant":
            angle = np.arctan(radius)
            return angle * np.polyval([*k[3::-1], 1], angle**2)
        above = np.polyval([k[4], k[1], k[0], 1], radius**2)
        return radius * above / np.polyval([*k[:4:-1], 1], radius**2)

    def _fold_radius(self) -> float:
        """Past this radius the polynomial turns back, and maps unseen rays into the image."""
        radius = np.linspace(0, 20, 4001)
        folds = np.flatnonzero(np.diff(self._distort(radius)) <= 0)
        return float(radius[folds[0] if len(folds) else -1])


def pinhole(width: int, height: int, fov: float) -> Lens:
    """An ideal lens that sees `fov` degrees across."""
    if not 0 < fov < 180:
        raise InputError(f"a field of view of {fov:g} degrees is not between 0 and 180")
    focal = width / 2 / math.tan(math.radians(fov) / 2)
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
