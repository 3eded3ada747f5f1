"""Where the robot is thought to be, before any image."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError

if TYPE_CHECKING:  # Launch files import this.
    from cmpr_ros.mapping.stored_map import Map

WRONG = 0.1
"""The chance that the robot is outside its prior."""
SLACK = 5.0
"""Metres between a robot and the keyframes that it is found by."""
FEWEST, MOST = 20, 1000
"""A prior counts as no fewer keyframes, so that a tight one cannot vouch for a look-alike.

One that holds more is searched only as any other part of the map is.
"""


@dataclass(frozen=True)
class Prior:
    """A circle in the map's frame, in metres."""

    x: float
    y: float
    radius: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x + self.y + self.radius) and self.radius > 0):
            raise InputError("a prior needs a finite X and Y, and a RADIUS above 0")

    @classmethod
    def parse(cls, text: str) -> "Prior | None":
        """From 'X,Y,RADIUS'. No text is no prior."""
        try:
            return cls(*map(float, text.split(","))) if text else None
        except (TypeError, ValueError) as error:
            raise InputError(f"prior is '{text}'; write X,Y,RADIUS in metres") from error

    def widened(self, metres: float) -> "Prior":
        """After the robot has moved some way."""
        return replace(self, radius=self.radius + metres)

    def keyframes(self, stored: "Map") -> list[int]:
        """Those to search."""
        inside = np.flatnonzero(self._holds(stored.positions))
        return inside.tolist() if len(inside) <= MOST else []

    def favour(self, stored: "Map", pose: Array, keyframes: int) -> float:
        """The log of its density at a pose, over that of a uniform prior on so many keyframes."""
        inside = max(int(self._holds(stored.positions).sum()), FEWEST)
        return math.log(WRONG + (1 - WRONG) * self._holds(pose[:3, 3]) * max(keyframes / inside, 1))

    def _holds(self, positions: Array) -> Array:
        return (
            np.hypot(positions[..., 0] - self.x, positions[..., 1] - self.y) < self.radius + SLACK
        )
