"""A 6-DoF pose that maximises the likelihood of all points at once.

No point commits to one match. Each has a blurred likelihood over the image, and Newton steps climb
their sum. A point on a kerb or a bare road is then flat along the way that it cannot tell.
"""

import math
from collections.abc import Sequence

import cv2
import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import invert, rigid
from cmpr_ros.localization.landmarks import OUTLIERS, Grid, Landmarks, moved, to_cell

INDEPENDENT = 60.0
"""Neighbouring points err together, so all of them count as this many."""
PRIOR = np.array([6.0, 6.0, 0.7, 0.035, 0.035, 0.3])
"""Standard deviations of x, y, z, roll, pitch and yaw about the start."""
DAMPING = 0.12


def refine(
    landmarks: Landmarks, start: Array, seen: Array, grid: Grid, blurs: Sequence[float]
) -> tuple[Array, Array]:
    """guess_from_view, and its 6x6 information in the view's axes. One step for each blur."""
    pose, travelled, prior = start, np.zeros(6), np.diag(PRIOR**-2)
    weights = landmarks.weights * INDEPENDENT / len(landmarks.points)
    for blur in blurs:
        gradient, curvature = _climb(
            landmarks.points, weights, landmarks.likelihood, seen, invert(pose), grid, blur
        )
        step = np.linalg.solve(curvature + prior, gradient - prior @ travelled)
        pose = pose @ rigid(cv2.Rodrigues(step[3:])[0], step[:3])
        travelled += step
    return pose, curvature + prior


@numba.njit(cache=True, nogil=True, fastmath=True)
def _climb(
    points: Array,
    weights: Array,
    likelihood: Array,
    seen: Array,
    view_from_guess: Array,
    grid: Grid,
    blur: float,
) -> tuple[Array, Array]:
    rows, columns = seen.shape
    gradient, curvature = np.zeros(6), np.zeros((6, 6))
    reach, variance = math.ceil(2.3 * blur), blur * blur
    across = np.empty(2 * reach + 1)
    for i in range(len(points)):
        x, y, z = moved(view_from_guess, points[i])
        u, v, depth = to_cell(x, y, z, grid)
        row, column = round(v), round(u)
        if not (0 <= row < rows and 0 <= column < columns and seen[row, column]) or depth < 1.5:
            continue
        # Moments of the blurring kernel over the seen cells, alone (k) and with the likelihood (m).
        first = max(column - reach, 0)
        count = min(column + reach + 1, columns) - first
        for c in range(count):
            across[c] = math.exp(-((first + c - u) ** 2) / (2 * variance))
        k = ku = kv = m = mu = mv = muu = muv = mvv = 0.0
        for r in range(max(row - reach, 0), min(row + reach + 1, rows)):
            dv = r - v
            down = math.exp(-dv * dv / (2 * variance))
            for c in range(count):
                du, kernel = first + c - u, down * across[c] * seen[r, first + c]
                mass = kernel * (likelihood[i, r, first + c] + OUTLIERS)
                k, ku, kv = k + kernel, ku + kernel * du, kv + kernel * dv
                m, mu, mv = m + mass, mu + mass * du, mv + mass * dv
                muu, muv, mvv = muu + mass * du * du, muv + mass * du * dv, mvv + mass * dv * dv
        mu, mv, weight = mu / m, mv / m, weights[i] / variance
        pull_u, pull_v = weight * (mu - ku / k), weight * (mv - kv / k)
        damping = DAMPING * (1 - OUTLIERS * k / m)
        huu = weight * max(1 - (muu / m - mu * mu) / variance, damping)
        hvv = weight * max(1 - (mvv / m - mv * mv) / variance, damping)
        limit = 0.9 * math.sqrt(max(huu * hvv, 0.0))
        huv = min(max(-weight * (muv / m - mu * mv) / variance, -limit), limit)

        ju = _by_pose(grid[0] * y / depth**2, -grid[0] * x / depth**2, 0.0, x, y, z)
        slope = grid[1] * z / depth**3
        jv = _by_pose(slope * x, slope * y, -grid[1] / depth, x, y, z)
        for a in range(6):
            gradient[a] += pull_u * ju[a] + pull_v * jv[a]
            for b in range(6):
                curvature[a, b] += ju[a] * (huu * ju[b] + huv * jv[b]) + jv[a] * (
                    huv * ju[b] + hvv * jv[b]
                )
    return gradient, curvature


@numba.njit(cache=True, nogil=True, fastmath=True)
def _by_pose(gx: float, gy: float, gz: float, x: float, y: float, z: float) -> tuple[float, ...]:
    """A gradient by the point, as a gradient by the camera's shift and turn."""
    return -gx, -gy, -gz, gy * z - gz * y, gz * x - gx * z, gx * y - gy * x
