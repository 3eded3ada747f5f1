"""How much of a view has not been counted yet."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import invert, yaw_of

BEARINGS = np.linspace(-math.pi, math.pi, 72, endpoint=False)


class Novelty:
    """Each bearing around the robot is new once, and again as the robot moves on.

    So standing still, a high frame rate and the second camera of a stereo pair add nothing.
    """

    def __init__(self, length: float) -> None:
        """After `length` metres, a view is wholly new."""
        self._length = length
        self._first_from_world: Array | None = None
        self._from = np.full((len(BEARINGS), 3), np.inf)
        self._counted = np.zeros(len(BEARINGS))

    def count(self, world_from_body: Array, body_from_view: Array, width: float) -> float:
        """The new share of a view that is some radians wide."""
        if self._first_from_world is None:
            self._first_from_world = invert(world_from_body)
        pose = self._first_from_world @ world_from_body
        seen = np.cos(BEARINGS - yaw_of(pose @ body_from_view)) >= math.cos(width / 2)
        # By distance and not by path, so that jitter does not add up.
        reach = np.minimum(np.linalg.norm(self._from - pose[:3, 3], axis=1) / self._length, 1)
        new = (reach - self._counted).clip(0)
        self._counted += new * seen
        done = seen & (reach == 1)
        self._from[done], self._counted[done] = pose[:3, 3], 0
        return float(new[seen].mean()) if seen.any() else 0.0
