"""The loop that runs through a town."""

import math
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import from_euler


@dataclass(frozen=True)
class Route:
    """A closed centre line with one sample a metre."""

    xy: Array
    heading: Array

    def __len__(self) -> int:
        return len(self.xy)

    def pose(self, along: float, left: float = 0.0) -> Array:
        """A frame on the ground that points along the route, some metres left of its centre."""
        i, share = math.floor(along) % len(self), along % 1
        j = (i + 1) % len(self)
        turn = math.remainder(self.heading[j] - self.heading[i], math.tau)
        yaw = self.heading[i] + share * turn
        x, y = (1 - share) * self.xy[i] + share * self.xy[j]
        return from_euler(
            yaw=yaw, translation=(x - left * math.sin(yaw), y + left * math.cos(yaw), 0)
        )


def make_route(length: int, rng: np.random.Generator) -> Route:
    """An irregular polygon with rounded corners."""
    corners = 4 + length // 250
    angle = (np.arange(corners) + rng.uniform(-0.2, 0.2, corners)) * math.tau / corners
    radius = 1 + rng.uniform(-1, 1, corners) * min(0.2, 2 / corners)
    xy = _resampled(radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), length)
    for _ in range(2):
        xy = np.mean([np.roll(xy, shift, axis=0) for shift in range(-10, 11)], axis=0)
    xy = _resampled(xy, length)
    step = np.roll(xy, -1, axis=0) - np.roll(xy, 1, axis=0)
    return Route(xy, np.arctan2(step[:, 1], step[:, 0]))


def _resampled(loop: Array, length: int) -> Array:
    """A closed line scaled to a length and sampled every metre."""
    closed = np.vstack([loop, loop[:1]])
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    scale = length / along[-1]
    return scale * np.column_stack([np.interp(range(length), along * scale, w) for w in closed.T])
