"""Re-ranking matches by comparing every cell with the one that it falls on."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells
from cmpr_ros.localization.landmarks import worth
from cmpr_ros.localization.projection import Grid, is_seen, to_cell
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.localization.similarity import ONE_PLACE, Overlay, background_of, compare
from cmpr_ros.mapping.stored_map import Map

Parts = tuple[Array, Array, Array, Array]
SHORTLIST = 40
"""Matches that make up the background. Any more that are asked for must not change the scores."""
TURNS = 4
"""Cells of heading tried to each side of a match's."""
LANES = (0.0, -2.5, 2.5)
"""Metres to the left of the keyframe that are tried."""
LIFTS = (0.0, -0.9, 0.9)
"""Rows by which the view is moved, since two vehicles are never pitched alike."""
SEARCHED, DRAWN = 120, 400
"""Points that choose the lane and the heading, and points that give the score."""
UNKNOWN = 0.4
"""A weight of cells that match nothing, so that a lane cannot win by a few lucky ones."""
DESCRIPTOR_SHARE = 0.3


def rerank(
    stored: Map, matches: list[Match], cells: ImageCells, grid: Grid
) -> tuple[list[Match], Array]:
    """The keyframes with new scores and finer headings, best first, and their background."""
    yaws, overlays = [], []
    for match in matches:
        code = stored.code(match.keyframe)
        scan = (code.points, code.features, code.matchability)
        yaw, parts = _best_view(*scan, match.yaw, cells.features, cells.seen, grid)
        yaws.append(yaw)
        overlays.append(Overlay(*parts))
    positions = stored.positions[[match.keyframe for match in matches[:SHORTLIST]]]
    crowds = (np.linalg.norm(positions - positions[:, None], axis=2) < ONE_PLACE).sum(axis=1)
    background, scored = background_of(overlays[:SHORTLIST], 1 / crowds, cells), []
    for match, yaw, overlay in zip(matches, yaws, overlays, strict=True):
        similarity = compare(overlay, cells, background).similarity
        score = DESCRIPTOR_SHARE * match.score + (1 - DESCRIPTOR_SHARE) * similarity
        scored.append(Match(match.keyframe, yaw, score))
    return sorted(scored, key=lambda match: -match.score), background


@compiled(fastmath=True)
def _best_view(
    points: Array,
    features: Array,
    weights: Array,
    yaw: float,
    image: Array,
    seen: Array,
    grid: Grid,
) -> tuple[float, Parts]:
    """The heading and the overlay with the highest weighted mean cosine, by lane and then pitch."""
    scan = (points, features, weights, _ahead(points, yaw))
    best, turn, lane, lift = -math.inf, 0, 0.0, 0.0
    for aside in LANES:
        cosines = _cosines(_overlay(scan, yaw, aside, 0.0, seen, grid, SEARCHED), image, TURNS)
        if cosines.max() > best:
            best, turn, lane = cosines.max(), int(cosines.argmax()) - TURNS, aside
    best, yaw = -math.inf, yaw + turn / grid[0]
    for down in LIFTS:
        cosine = _cosines(_overlay(scan, yaw, lane, down, seen, grid, SEARCHED), image, 0)[0]
        if cosine > best:
            best, lift = cosine, down
    return yaw, _overlay(scan, yaw, lane, lift, seen, grid, DRAWN)


@compiled(fastmath=True)
def _ahead(points: Array, yaw: float) -> Array:
    """The points that may be in view. They are shuffled, so a branch would be slow."""
    chosen, count, cos, sin = np.empty(len(points), np.int64), 0, math.cos(yaw), math.sin(yaw)
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        chosen[count] = i
        count += 1.15 * x > abs(y)
    return chosen[:count]


@compiled(fastmath=True)
def _cosines(parts: Parts, image: Array, turns: int) -> Array:
    """An overlay's weighted mean cosine at each shift by up to `turns` columns."""
    (rows, columns, features, weights), sums = parts, np.zeros(2 * turns + 1)
    for i in range(len(rows)):
        for turn in range(len(sums)):
            column, dot = min(max(columns[i] + turn - turns, 0), image.shape[1] - 1), np.float32(0)
            for k in range(features.shape[1]):
                dot += features[i, k] * image[rows[i], column, k]
            sums[turn] += weights[i] * dot
    return sums / (weights.sum() + UNKNOWN)


@compiled(fastmath=True)
def _overlay(
    scan: Parts, yaw: float, lane: float, lift: float, seen: Array, grid: Grid, most: int
) -> Parts:
    """The parts of an `Overlay` of the first points in view."""
    points, features, weights, ahead = scan
    rows, columns, shares = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    drawn, count = np.empty((most, features.shape[1]), np.float32), 0
    cos, sin = math.cos(yaw), math.sin(yaw)
    for i in ahead:
        x = cos * points[i, 0] + sin * points[i, 1]
        y = cos * points[i, 1] - sin * points[i, 0] - lane
        share = worth(x, y, points[i, 2], 0.0, -lane)
        if share == 0:
            continue
        u, v, _ = to_cell(x, y, points[i, 2], grid)
        rows[count], columns[count] = round(v + lift), round(u)
        if is_seen(seen, rows[count], columns[count]):
            shares[count] = share * weights[i]
            for k in range(features.shape[1]):
                drawn[count, k] = features[i, k] * np.float32(1 / FEATURE_SCALE)
            count += 1
            if count == most:
                break
    return rows[:count], columns[:count], drawn[:count], shares[:count]
