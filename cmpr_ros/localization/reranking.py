"""Re-ranking matches by comparing every cell with the one that it falls on."""

import math

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.localization.landmarks import Grid, is_seen, to_cell
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map

TURNS = 3
"""Cells of heading tried to each side of a match's."""
CELLS = 400
DESCRIPTOR_SHARE = 0.15


def rerank(stored: Map, matches: list[Match], cells: ImageCells, grid: Grid) -> list[Match]:
    """The same keyframes with new scores and finer headings, best first."""
    scored, least = [], np.count_nonzero(cells.seen) // 4
    for match in matches:
        code = stored.code(match.keyframe)
        cosines = _cosines(
            code.points, code.features, match.yaw, cells.features, cells.seen, grid, least
        )
        turn = int(cosines.argmax())
        score = DESCRIPTOR_SHARE * match.score + (1 - DESCRIPTOR_SHARE) * float(cosines[turn])
        scored.append(Match(match.keyframe, match.yaw + (turn - TURNS) / grid[0], score))
    return sorted(scored, key=lambda match: -match.score)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cosines(
    points: Array, features: Array, yaw: float, image: Array, seen: Array, grid: Grid, least: int
) -> Array:
    """The mean cosine at each heading. A keyframe with few cells in view is marked down."""
    cos, sin, feature = math.cos(yaw), math.sin(yaw), np.empty(image.shape[2], np.float32)
    sums, counts = np.zeros(2 * TURNS + 1), np.zeros(2 * TURNS + 1)
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        if x < abs(y):
            continue
        u, v, _ = to_cell(x, y, points[i, 2], grid)
        row, first = round(v), round(u) - TURNS
        for k in range(len(feature)):
            feature[k] = features[i, k]
        for turn in range(2 * TURNS + 1):
            if is_seen(seen, row, first + turn):
                cell, dot = image[row, first + turn], np.float32(0)
                for k in range(len(feature)):
                    dot += feature[k] * cell[k]
                sums[turn] += dot
                counts[turn] += 1
        if counts[TURNS] == CELLS:
            break
    return sums / FEATURE_SCALE / np.maximum(counts, least)
