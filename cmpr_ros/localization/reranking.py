"""Re-ranking matches by comparing every cell with the one that it falls on."""

import math

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.localization.landmarks import Grid, is_seen, to_cell, worth
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map

TURNS = 4
"""Cells of heading tried to each side of a match's."""
LANES = np.array([0.0, -2.5, 2.5])
"""Metres to the left of the keyframe that are tried."""
CELLS = 400
UNKNOWN = 1.0
"""A weight of cells that match nothing, so that a lane cannot win by a few lucky ones."""
DESCRIPTOR_SHARE = 0.25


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
    columns, width = image.shape[1:]
    cos, sin, feature = math.cos(yaw), math.sin(yaw), np.empty(width, np.float32)
    sums, totals = np.zeros((len(LANES), 2 * TURNS + 1)), np.full((len(LANES), 1), UNKNOWN)
    count = 0
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        if x < abs(y):
            continue
        for k in range(width):
            feature[k] = features[i, k]
        for lane in range(len(LANES)):
            weight = weights[i] * worth(x, y - LANES[lane], points[i, 2], 0.0, -LANES[lane])
            u, v, _ = to_cell(x, y - LANES[lane], points[i, 2], grid)
            row, first = round(v), round(u) - TURNS
            if weight == 0 or not is_seen(seen, row, first + TURNS):
                continue
            totals[lane, 0] += weight
            count += lane == 0
            for turn in range(2 * TURNS + 1):
                column, dot = min(max(first + turn, 0), columns - 1), np.float32(0)
                for k in range(width):
                    dot += feature[k] * image[row, column, k]
                sums[lane, turn] += weight * dot
        if count == CELLS:
            break
    return sums / totals / FEATURE_SCALE * min(count / least, 1)
