"""Re-ranking matches by how well their cells find partners in the image."""

import math
from dataclasses import replace

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.localization.landmarks import Grid, to_cell
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map

CELLS = 120
ROWS, COLUMNS = 1, 5
"""How far from its own direction a cell looks for a partner."""
DESCRIPTOR_SHARE = 0.3


def rerank(stored: Map, matches: list[Match], cells: ImageCells, grid: Grid) -> list[Match]:
    """The same matches with new scores, best first."""
    scored = []
    for match in matches:
        code = stored.code(match.keyframe)
        agreement = _agreement(
            code.points, code.features, match.yaw, cells.features, cells.seen, grid
        )
        scored.append(
            replace(
                match, score=DESCRIPTOR_SHARE * match.score + (1 - DESCRIPTOR_SHARE) * agreement
            )
        )
    return sorted(scored, key=lambda match: -match.score)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _agreement(
    points: Array, features: Array, yaw: float, image: Array, seen: Array, grid: Grid
) -> float:
    """The mean best cosine of the keyframe's most matchable cells in view."""
    rows, columns, width = image.shape
    cos, sin, feature = math.cos(yaw), math.sin(yaw), np.empty(width, np.float32)
    total, count = 0.0, 0
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        if x < abs(y):
            continue
        u, v, _ = to_cell(x, y, points[i, 2], grid)
        row, column = round(v), round(u)
        if not (0 <= row < rows and 0 <= column < columns and seen[row, column]):
            continue
        feature[:] = features[i]
        best = np.float32(0)
        for r in range(max(row - ROWS, 0), min(row + ROWS + 1, rows)):
            for c in range(max(column - COLUMNS, 0), min(column + COLUMNS + 1, columns)):
                dot = np.float32(0)
                for k in range(width):
                    dot += feature[k] * image[r, c, k]
                best = max(best, dot)
        total, count = total + best, count + 1
        if count == CELLS:
            break
    return total / FEATURE_SCALE / max(count, CELLS // 4)
