"""Re-ranking matches by comparing every cell with the one that it falls on."""

import math

import numba
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.localization.drawing import ONE_PLACE, Drawing, agreement, usual_features
from cmpr_ros.localization.landmarks import worth
from cmpr_ros.localization.projection import Grid, is_seen, to_cell
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map

TURNS = 4
"""Cells of heading tried to each side of a match's."""
LANES = (0.0, -2.5, 2.5)
"""Metres to the left of the keyframe that are tried."""
LIFTS = (0.0, -0.6, 0.6, -1.2, 1.2)
"""Rows by which the view is moved, since two vehicles are never pitched alike."""
SEARCHED, DRAWN = 120, 400
"""Points that choose the lane and the heading, and points that give the score."""
UNKNOWN = 0.4
"""A weight of cells that match nothing, so that a lane cannot win by a few lucky ones."""
DESCRIPTOR_SHARE = 0.3


def rerank(
    stored: Map, matches: list[Match], cells: ImageCells, grid: Grid
) -> tuple[list[Match], Array]:
    """The same keyframes with new scores and poses, best first, and their usual features."""
    placed, drawings = [], []
    for match in matches:
        code = stored.code(match.keyframe)
        scan = (code.points, code.features, code.matchability)
        yaw, lane, tilted = _best_view(*scan, match.yaw, cells.features, cells.seen, grid)
        placed.append(Match(match.keyframe, yaw, match.score))
        drawings.append(Drawing(*_draw(*scan, yaw, lane, cells.seen, tilted, DRAWN)))
    positions = stored.positions[[match.keyframe for match in matches]]
    crowds = (np.linalg.norm(positions - positions[:, None], axis=2) < ONE_PLACE).sum(axis=1)
    usual = usual_features(drawings, 1 / crowds, cells)
    scored = []
    for match, drawing in zip(placed, drawings, strict=True):
        merit = agreement(drawing, cells, usual).merit
        score = DESCRIPTOR_SHARE * match.score + (1 - DESCRIPTOR_SHARE) * merit
        scored.append(Match(match.keyframe, match.yaw, score))
    return sorted(scored, key=lambda match: -match.score), usual


@numba.njit(cache=True, nogil=True, fastmath=True)
def _best_view(
    points: Array,
    features: Array,
    weights: Array,
    yaw: float,
    image: Array,
    seen: Array,
    grid: Grid,
) -> tuple[float, float, Grid]:
    """The heading, the lane and then the pitch with the highest weighted mean cosine."""
    best, found = -math.inf, (yaw, 0.0, grid)
    for lane in LANES:
        drawn = _draw(points, features, weights, yaw, lane, seen, grid, SEARCHED)
        cosines = _cosines(*drawn, image, TURNS)
        if cosines.max() > best:
            best, found = (
                cosines.max(),
                (yaw + (int(cosines.argmax()) - TURNS) / grid[0], lane, grid),
            )
    best, (yaw, lane, _) = -math.inf, found
    for lift in LIFTS:
        tilted = (grid[0], grid[1], grid[2], grid[3] + lift)
        drawn = _draw(points, features, weights, yaw, lane, seen, tilted, SEARCHED)
        cosine = _cosines(*drawn, image, 0)[0]
        if cosine > best:
            best, found = cosine, (yaw, lane, tilted)
    return found


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cosines(
    rows: Array, columns: Array, features: Array, weights: Array, image: Array, turns: int
) -> Array:
    """A drawing's weighted mean cosine at each shift by up to `turns` columns."""
    sums = np.zeros(2 * turns + 1)
    for i in range(len(rows)):
        for turn in range(len(sums)):
            column, dot = min(max(columns[i] + turn - turns, 0), image.shape[1] - 1), np.float32(0)
            for k in range(features.shape[1]):
                dot += features[i, k] * image[rows[i], column, k]
            sums[turn] += weights[i] * dot
    return sums / (weights.sum() + UNKNOWN)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _draw(
    points: Array,
    features: Array,
    weights: Array,
    yaw: float,
    lane: float,
    seen: Array,
    grid: Grid,
    most: int,
) -> tuple[Array, Array, Array, Array]:
    """The parts of a `Drawing` of the first points in view."""
    rows, columns, shares = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    drawn, count = np.empty((most, features.shape[1]), np.float32), 0
    cos, sin = math.cos(yaw), math.sin(yaw)
    for i in range(len(points)):
        x = cos * points[i, 0] + sin * points[i, 1]
        y = cos * points[i, 1] - sin * points[i, 0] - lane
        share = worth(x, y, points[i, 2], 0.0, -lane)
        if share == 0:
            continue
        u, v, _ = to_cell(x, y, points[i, 2], grid)
        if is_seen(seen, round(v), round(u)):
            rows[count], columns[count] = round(v), round(u)
            shares[count] = share * weights[i]
            for k in range(features.shape[1]):
                drawn[count, k] = features[i, k] * np.float32(1 / FEATURE_SCALE)
            count += 1
            if count == most:
                break
    return rows[:count], columns[:count], drawn[:count], shares[:count]
