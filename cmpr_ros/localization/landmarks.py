"""The map's points near a guessed pose, and where in the image each may be."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.layout import CELL_TEMPERATURE

Grid = tuple[float, float, float, float]
"""fx, fy, cx and cy of the cylinder whose pixels are the image's cells."""
OUTLIERS = 0.3
"""A point's likelihood where it matches nothing. An even spread over the image is 1."""


@dataclass(frozen=True)
class Landmarks:
    """Points in the frame of the guess."""

    points: Array
    features: Array
    weights: Array
    likelihood: Array
    """(N, rows, columns) how much likelier each cell is than chance to show the point."""


def gather(
    stored: Map,
    keyframes: list[int],
    guess: Array,
    cells: ImageCells,
    grid: Grid,
    count: int,
    margin: float,
) -> Landmarks | None:
    """The most matchable points of some keyframes that lie within `margin` cells of the image."""
    columns = np.flatnonzero(cells.seen.any(axis=0))
    rows = np.flatnonzero(cells.seen.any(axis=1))
    window = (columns[0] - margin, columns[-1] + margin, rows[0] - 0.5, rows[-1] + 0.5)
    parts, view_from_map = [], invert(guess)
    for keyframe in keyframes:
        code = stored.code(keyframe)
        chosen, points = _in_view(
            code.points,
            view_from_map @ stored.pose(keyframe),
            grid,
            window,
            count // len(keyframes),
        )
        parts.append((points, code.features[chosen], code.matchability[chosen]))
    points, features, matchability = (np.concatenate(column) for column in zip(*parts, strict=True))
    if len(points) < 20:
        return None
    features = features * np.float32(1 / FEATURE_SCALE)
    likelihood = features @ (
        cells.features.reshape(-1, features.shape[1]).T / np.float32(CELL_TEMPERATURE)
    )
    np.exp(likelihood, out=likelihood)
    likelihood *= (np.count_nonzero(cells.seen) / likelihood.sum(axis=1, keepdims=True)).astype(
        np.float32
    )
    weights = (matchability / max(matchability.mean(), 1e-6)).astype(float)
    return Landmarks(points, features, weights, likelihood.reshape(-1, *cells.seen.shape))


@numba.njit(cache=True, nogil=True, fastmath=True)
def to_cell(x: float, y: float, z: float, grid: Grid) -> tuple[float, float, float]:
    """Column, row and depth of a point in the view's frame."""
    depth = max(math.sqrt(x * x + y * y), 1e-3)
    return grid[2] - grid[0] * math.atan2(y, x), grid[3] - grid[1] * z / depth, depth


@numba.njit(cache=True, nogil=True, fastmath=True)
def moved(pose: Array, point: Array) -> tuple[float, float, float]:
    """One point through a transform."""
    x, y, z = point[0], point[1], point[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@numba.njit(cache=True, nogil=True, fastmath=True)
def _in_view(
    points: Array, pose: Array, grid: Grid, window: Grid, count: int
) -> tuple[Array, Array]:
    chosen, placed, found = np.empty(count, np.int64), np.empty((count, 3)), 0
    for i in range(len(points)):
        x, y, z = moved(pose, points[i])
        if x > 1.5 and found < count:
            u, v, _ = to_cell(x, y, z, grid)
            if window[0] <= u <= window[1] and window[2] <= v <= window[3]:
                chosen[found], placed[found, 0], placed[found, 1], placed[found, 2] = i, x, y, z
                found += 1
    return chosen[:found], placed[:found]
