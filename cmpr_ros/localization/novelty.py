"""How much of a view has not been counted yet."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import yaw_of

BEARINGS = np.linspace(-math.pi, math.pi, 72, endpoint=False)


class Novelty:
    """Each bearing around the robot is new once, and again as the robot moves on.

    So standing still, a high frame rate and the second camera of a stereo pair add nothing.
    """

    def __init__(self, length: float) -> None:
        """After `length` metres, a view is wholly new."""
        self._length, self._reckoned = length, np.eye(4)
        self._from = np.full((len(BEARINGS), 3), np.inf)
        self._counted = np.zeros(len(BEARINGS))

    def move(self, before_from_now: Array) -> None:
        """Follow the robot."""
        self._reckoned = self._reckoned @ before_from_now

    def count(self, heading: float, width: float) -> float:
        """The new share of a view, by its heading on the robot and its width in radians."""
        seen = np.cos(BEARINGS - heading - yaw_of(self._reckoned)) >= math.cos(width / 2)
        here = self._reckoned[:3, 3]
        # By distance and not by path, so that jitter does not add up.
        reach = np.minimum(np.linalg.norm(self._from - here, axis=1) / self._length, 1)
        new = (reach - self._counted).clip(0)
        self._counted += new * seen
        done = seen & (reach == 1)
        self._from[done], self._counted[done] = here, 0
        return float(new[seen].mean()) if seen.any() else 0.0
