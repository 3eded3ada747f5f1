"""Where the robot is thought to be, before any image."""

import math
from dataclasses import dataclass

from cmpr_ros.errors import InputError


@dataclass(frozen=True)
class Prior:
    """A circle in the map's frame, in metres."""

    x: float
    y: float
    radius: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x + self.y + self.radius) and self.radius > 0):
            raise InputError("a prior needs a finite X and Y, and a RADIUS above 0")
