"""The map's points that a camera near a guessed pose would see."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.encoding.codes import FEATURE_SCALE
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.projection import Grid, is_seen, moved, to_cell
from cmpr_ros.mapping.stored_map import Map

LEAST_POINTS, DRAWS = 30, 800
TAPER = 5
"""Cells from the image's sides over which points fade in."""
GROUND, GROUND_WEIGHT = 1.3, 0.5
"""Points this far below the camera count less: a road looks alike from everywhere."""
PARALLAX = 0.2
"""A point that the keyframe and the camera see at a wider angle (its tangent) looks different."""


@dataclass(frozen=True)
class Landmarks:
    """Points in the frame of the guess, with unit features and weights that add up to 1."""

    points: Array
    features: Array
    weights: Array

    def sample(self, count: int) -> Array:
        """Points drawn evenly by weight, so that they can count equally."""
        return _evenly(self.weights, count)


def gather(
    stored: Map, shares: Mapping[int, float], guess: Array, seen: Array, grid: Grid
) -> Landmarks | None:
    """A sample by weight of the points in view of some keyframes, each counting by its share."""
    parts, view_from_map = [], invert(guess)
    for keyframe, share in shares.items():
        code, pose = stored.code(keyframe), view_from_map @ stored.pose(keyframe)
        chosen, points, weights = _in_view(code.points, code.matchability, pose, seen, grid)
        parts.append((points, code.features.take(chosen, axis=0), share * weights))
    points, features, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    if len(points) < LEAST_POINTS:
        return None
    times = np.bincount(_evenly(weights, DRAWS))
    drawn = np.flatnonzero(times)
    features = features.take(drawn, axis=0) * np.float32(1 / FEATURE_SCALE)
    return Landmarks(points.take(drawn, axis=0), features, times[drawn] / DRAWS)


def _evenly(weights: Array, count: int) -> Array:
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))


@compiled(fastmath=True)
def worth(x: float, y: float, z: float, keyframe_x: float, keyframe_y: float) -> float:
    """How much a keyframe's point counts. Both are in the view's frame."""
    dx, dy = x - keyframe_x, y - keyframe_y
    if abs(x * dy - y * dx) >= PARALLAX * (x * dx + y * dy) or x <= max(abs(y), 1.5):
        return 0.0
    return GROUND_WEIGHT if z < -GROUND else 1.0


@compiled(fastmath=True)
def _in_view(
    points: Array, matchability: Array, pose: Array, seen: Array, grid: Grid
) -> tuple[Array, Array, Array]:
    chosen, placed = np.empty(len(points), np.int64), np.empty((len(points), 3))
    weights, found = np.empty(len(points)), 0
    columns = np.flatnonzero(seen.sum(axis=0))
    for i in range(len(points)):
        x, y, z = moved(pose, points[i])
        share = worth(x, y, z, pose[0, 3], pose[1, 3])
        if share > 0:
            u, v, _ = to_cell(x, y, z, grid)
            if is_seen(seen, round(v), round(u)):
                # The network places things at the sides too far in, which would drag the pose back.
                inside = min(max(min(u - columns[0], columns[-1] - u) / TAPER, 0.01), 1.0)
                chosen[found], weights[found] = i, share * inside * (matchability[i] + 1e-3)
                placed[found, 0], placed[found, 1], placed[found, 2] = x, y, z
                found += 1
    return chosen[:found], placed[:found], weights[:found]
