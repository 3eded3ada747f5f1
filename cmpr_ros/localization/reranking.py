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
LANES = np.array([0.0, -2.5, 2.5])
"""Metres to the left of the keyframe that are tried."""
CELLS = 300
DESCRIPTOR_SHARE = 0.2


def rerank(stored: Map, matches: list[Match], cells: ImageCells, grid: Grid) -> list[Match]:
    """The same keyframes with new scores and finer headings, best first."""
    scored, least = [], int(cells.seen.sum()) // 4
    for match in matches:
        code = stored.code(match.keyframe)
        scan = (code.points, code.features, code.matchability)
        cosines = _cosines(*scan, match.yaw, cells.features, cells.seen, grid, least)
        turn = int(cosines.argmax()) % cosines.shape[1]
        score = DESCRIPTOR_SHARE * match.score + (1 - DESCRIPTOR_SHARE) * float(cosines.max())
        scored.append(Match(match.keyframe, match.yaw + (turn - TURNS) / grid[0], score))
    return sorted(scored, key=lambda match: -match.score)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cosines(
    points: Array,
    features: Array,
    weights: Array,
    yaw: float,
    image: Array,
    seen: Array,
    grid: Grid,
    least: int,
) -> Array:
    """The weighted mean cosine by lane and heading. Few cells in view are marked down."""
    rows, columns, width = image.shape
    cos, sin, feature = math.cos(yaw), math.sin(yaw), np.empty(width, np.float32)
    sums, total, count = np.zeros((len(LANES), 2 * TURNS + 1)), 1e-6, 0
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        if x < abs(y):
            continue
        for lane in range(len(LANES)):
            u, v, _ = to_cell(x, y - LANES[lane], points[i, 2], grid)
            if lane == 0:
                if not is_seen(seen, round(v), round(u)):
                    break
                total, count = total + weights[i], count + 1
                for k in range(width):
                    feature[k] = weights[i] * features[i, k]
            row, first = min(max(round(v), 0), rows - 1), round(u) - TURNS
            for turn in range(2 * TURNS + 1):
                column, dot = min(max(first + turn, 0), columns - 1), np.float32(0)
                for k in range(width):
                    dot += feature[k] * image[row, column, k]
                sums[lane, turn] += dot
        if count == CELLS:
            break
    return sums / FEATURE_SCALE / total * min(count / least, 1)
