"""One point's place on a cylinder, and how it moves with the camera, for the compiled loops."""

import math

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.geometry.transforms import rigid

Grid = tuple[float, float, float, float]
"""fx, fy, cx and cy of a cylinder."""
Slopes = tuple[float, ...]


def nudged(pose: Array, step: Array) -> Array:
    """A pose after a small shift along and turn about its own axes."""
    return pose @ rigid(cv2.Rodrigues(step[3:])[0], step[:3])


@compiled(fastmath=True)
def to_cell(x: float, y: float, z: float, grid: Grid) -> tuple[float, float, float]:
    """Column, row and depth of a point in the view's frame. Those behind it land far to a side."""
    depth = max(math.sqrt(x * x + y * y), 1e-3)
    # Half the bearing, by Hastings' polynomial: good to 1e-5, and several times faster than atan2.
    t = min(max(y / (depth + x + 1e-9), -1.0), 1.0)
    s = t * t
    half = t * (0.999866 + s * (-0.3302995 + s * (0.180141 + s * (-0.085133 + s * 0.0208351))))
    return grid[2] - 2 * grid[0] * half, grid[3] - grid[1] * z / depth, depth


@compiled(fastmath=True)
def moved(pose: Array, point: Array) -> tuple[float, float, float]:
    """One point through a transform."""
    x, y, z = point[0], point[1], point[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@compiled(fastmath=True)
def cells_of(points: Array, pose: Array, grid: Grid, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The row and column that each point falls on after a transform, or the nearest."""
    rows, columns = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for i in range(len(points)):
        x, y, z = moved(pose, points[i])
        u, v, _ = to_cell(x, y, z, grid)
        rows[i], columns[i] = (
            min(max(round(v), 0), shape[0] - 1),
            min(max(round(u), 0), shape[1] - 1),
        )
    return rows, columns


@compiled(fastmath=True)
def is_seen(seen: Array, row: int, column: int) -> bool:
    """Whether the camera covers a cell."""
    return bool(0 <= row < seen.shape[0] and 0 <= column < seen.shape[1] and seen[row, column])


@compiled(fastmath=True)
def cell_slopes(x: float, y: float, z: float, grid: Grid) -> tuple[Slopes, Slopes]:
    """The gradients of a point's column and row by the six parts of a nudge."""
    square = x * x + y * y + 1e-6
    across, down = grid[0] / square, grid[1] / math.sqrt(square)
    rise = down * z / square
    return _by_pose(across * y, -across * x, 0.0, x, y, z), _by_pose(
        rise * x, rise * y, -down, x, y, z
    )


@compiled(fastmath=True)
def _by_pose(gx: float, gy: float, gz: float, x: float, y: float, z: float) -> Slopes:
    """A gradient by the point, as a gradient by the camera's shift and turn."""
    return -gx, -gy, -gz, gy * z - gz * y, gz * x - gx * z, gx * y - gy * x
