"""Where a LiDAR is and which way is up, from its points alone."""

import math
from collections.abc import Sequence

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.geometry.registration import Outline
from cmpr_ros.geometry.transforms import UP

DIRECTIONS = 700
"""Across each hemisphere, which makes a direction about 0.2 degrees wide."""
NOISE = 0.04
"""Foliage, edges and motion hide up to this share of a scan even from the true viewpoint."""
CLEARLY = math.log(2)
COST_OF_A_METRE = 0.5
"""Little is hidden from anywhere above the LiDAR, so a search must pay for its way."""
GROUND_REACH, GROUND_THICKNESS, GROUND_SPREAD = 20.0, 0.3, math.radians(6)
LEAST_GROUND = 0.04
OUTDOORS = 0.1
"""The least share of a scan's outline that lies beyond `GROUND_REACH` in the open."""
CAMBER = math.radians(4)
"""The ground beside a level robot slopes by up to this."""


def occlusion(scans: Sequence[Array], viewpoint: Array) -> float:
    """The log of the share of points that lie behind others. A sensor sees none of those."""
    return math.log(NOISE + float(np.mean([_hidden(xyz, viewpoint) for xyz in scans])))


def find_viewpoint(scans: Sequence[Array], *guesses: Sequence[Array]) -> tuple[Array, float]:
    """The place that (N, 3) scans were taken from, with its `occlusion`.

    The guesses come in groups, the likeliest first, and a search comes last. Each must be clearly
    better than what came before it.
    """
    start, stated = np.zeros(3), math.inf
    for group in filter(len, guesses):
        if stated - CLEARLY < math.log(NOISE):  # Nothing can be clearly better.
            break
        costs = [occlusion(scans, guess) for guess in group]
        if min(costs) < stated - CLEARLY:
            start, stated = group[int(np.argmin(costs))], min(costs)
    best, least = start, stated
    for step in (1.0, 0.5, 0.25):
        while least > math.log(NOISE) + CLEARLY or best is not start:
            places = best + step * np.vstack([np.eye(3), -np.eye(3)])
            around = [occlusion(scans, p) + COST_OF_A_METRE * math.dist(p, start) for p in places]
            if min(around) >= least:
                break
            best, least = places[np.argmin(around)], min(around)
    return (best, least) if least < stated - CLEARLY else (start, stated)


def find_up(scans: Sequence[Array]) -> Array:
    """The ground's normal in the frame of (N, 3) scans around a LiDAR. It is z unless it is not.

    The ground is a plane that stays at one distance as the robot drives. So are a corridor's
    walls, but they face each other, so they are no reason to doubt a floor that lies below z.
    In a room, a plane overhead is a ceiling: a LiDAR that looks upwards sees no floor there.
    """
    outlines = [Outline(xyz) for xyz in scans]
    points = np.concatenate([outline.points for outline in outlines])
    near = np.linalg.norm(points, axis=1) < GROUND_REACH
    points, normals = points[near], np.concatenate([o.normals for o in outlines])[near]
    if not len(points):
        return UP
    tried = slice(None, None, len(points) // 300 + 1)
    planes, facing = normals[tried], normals[tried] @ normals.T
    heights = (planes * points[tried]).sum(axis=1, keepdims=True)
    on = (facing > math.cos(GROUND_SPREAD)) & (abs(planes @ points.T - heights) < GROUND_THICKNESS)
    support = on.mean(axis=1)
    one_sided = support - (facing < -math.cos(GROUND_SPREAD)).mean(axis=1)
    below = np.where(planes[:, 2] > 0.5, support, 0)
    best = one_sided.argmax() if one_sided.max() > 3 * below.max() else below.argmax()
    if support[best] < LEAST_GROUND or (planes[best, 2] < -0.5 and near.mean() > 1 - OUTDOORS):
        return UP
    up = normals[on[best]].mean(axis=0)
    for _ in range(3):
        up = normals[normals @ up > math.cos(GROUND_SPREAD) * np.linalg.norm(up)].mean(axis=0)
    up /= np.linalg.norm(up)
    return UP if up[2] > math.cos(CAMBER) else up


@compiled(fastmath=True)
def _hidden(xyz: Array, viewpoint: Array) -> float:
    """Directions are laid out on an octahedron, which needs no trigonometry."""
    nearest = np.full(2 * DIRECTIONS * DIRECTIONS, np.float32(1e9))
    cells, ranges = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.float32)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - viewpoint[0], xyz[i, 1] - viewpoint[1], xyz[i, 2] - viewpoint[2]
        scale = (DIRECTIONS - 1) / 2 / (abs(x) + abs(y) + abs(z) + 1e-6)
        row, column = int(DIRECTIONS / 2 + scale * x), int(DIRECTIONS / 2 + scale * y)
        cells[i] = 2 * (row * DIRECTIONS + column) + (z > 0)
        ranges[i] = math.sqrt(x * x + y * y + z * z)
        nearest[cells[i]] = min(nearest[cells[i]], ranges[i])
    return float((ranges > 1.15 * nearest[cells] + 0.3).mean())
