"""A coarse search over position and heading, which needs no good start."""

import math

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.localization.landmarks import OUTLIERS, Grid, Landmarks, to_cell

STEP = 1.0
TURNS = 7
"""Cells of heading tried to each side."""
POINTS = 160
IN_VIEW = 0.55
"""A pose that sees less than this share of the points is marked down for it."""


def search(landmarks: Landmarks, seen: Array, grid: Grid, reach: float) -> Array:
    """guess_from_view of the best pose on a grid of `reach` metres around the guess."""
    every = math.ceil(len(landmarks.points) / POINTS)
    scores = np.log(landmarks.likelihood[::every] + np.float32(OUTLIERS))
    offsets = STEP * np.arange(-round(reach / STEP), round(reach / STEP) + 1)
    weights = landmarks.weights[::every].copy()
    sums, counts = _totals(landmarks.points[::every].copy(), weights, scores, seen, offsets, grid)
    # A mean, because a sum would reward backing away until every point is in view.
    totals = sums / np.maximum(counts, IN_VIEW * weights.sum())
    i, j, turn = np.unravel_index(totals.argmax(), totals.shape)
    return from_euler(yaw=(turn - TURNS) / grid[0], translation=(offsets[i], offsets[j], 0))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _totals(points: Array, weights: Array, scores: Array, seen: Array, offsets: Array, grid: Grid) -> tuple[Array, Array]:
    """On a cylinder, turning only shifts the columns, so each position is projected once."""
    _, rows, columns = scores.shape
    totals = np.zeros((len(offsets), len(offsets), 2 * TURNS + 1), np.float32)
    counts = np.zeros_like(totals)
    for p in range(len(points)):
        for i in range(len(offsets)):
            for j in range(len(offsets)):
                u, v, _ = to_cell(
                    points[p, 0] - offsets[i], points[p, 1] - offsets[j], points[p, 2], grid
                )
                row, first = round(v), round(u) - TURNS
                if 0 <= row < rows:
                    for turn in range(max(-first, 0), min(columns - first, 2 * TURNS + 1)):
                        weight = weights[p] * seen[row, first + turn]
                        totals[i, j, turn] += weight * scores[p, row, first + turn]
                        counts[i, j, turn] += weight
    return totals, counts
