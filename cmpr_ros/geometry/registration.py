"""Laying one scan on another, by small_gicp."""

import math
from dataclasses import dataclass

import numpy as np
import small_gicp

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import apply, invert, yaw_of

REACH = 50.0
"""Metres within which a scan is dense enough to compare."""
POINTS, VOXEL = 9000, 0.7
ON_SURFACE = 0.25
"""Metres within which a point lies on a surface."""
SECTORS = 72
LEAST_UPRIGHT = 60
"""Fewer upright points in common view, as in an open field, say nothing about a pose."""
LEAST_OVERLAP = 0.25
"""Scans of one place share over half of their upright surfaces, and unrelated ones a tenth."""
CLEAR_GAIN = 1.15
"""In a tunnel, registration slides anywhere. Its pose counts if it overlaps this much more."""


@dataclass(frozen=True)
class Misfit:
    """How far a step between two scans is from the one that lays them on each other."""

    metres: float
    radians: float


NO_FIT = Misfit(math.inf, math.inf)


class Outline:
    """A thinned scan with its surfaces."""

    def __init__(self, xyz: Array) -> None:
        """`xyz` is (N, 3) around the LiDAR."""
        xyz = xyz[np.random.default_rng(0).integers(len(xyz), size=POINTS)].astype(float)
        near = np.einsum("ij,ij->i", xyz, xyz) < REACH**2
        self._cloud, self._tree = small_gicp.preprocess_points(
            xyz[near] if near.mean() > 0.1 else xyz, VOXEL
        )
        self.points, self.normals = self._cloud.points()[:, :3], self._cloud.normals()[:, :3]
        """The normals face the LiDAR."""
        self._farthest = np.zeros(SECTORS)
        np.maximum.at(self._farthest, *_polar(self.points))

    def misfit(self, other: "Outline", self_from_other: Array) -> Misfit | None:
        """Check a step between two scans with z up. None if they show too little to tell."""
        upright = other.points[np.abs(other.normals[:, 2]) < 0.5]
        if (stated := self._overlap(apply(self_from_other, upright))) is None:
            return None
        found = small_gicp.align(
            self._cloud,
            other._cloud,
            self._tree,
            self_from_other,
            max_correspondence_distance=2.0,
            max_iterations=10,
            translation_epsilon=0.02,
        ).T_target_source
        best = self._overlap(apply(found, upright)) or 0.0
        if max(stated, best) < LEAST_OVERLAP:
            return NO_FIT
        error = invert(self_from_other) @ found if best > CLEAR_GAIN * stated else np.eye(4)
        return Misfit(math.hypot(*error[:3, 3]), abs(yaw_of(error)))

    def _overlap(self, points: Array) -> float | None:
        """The share of the points in its view that lie on its surfaces."""
        sector, distance = _polar(points)
        if len(points := points[distance < self._farthest[sector] + VOXEL]) < LEAST_UPRIGHT:
            return None
        nearest, squares = map(np.asarray, self._tree.batch_nearest_neighbor_search(points))
        off = np.einsum("ij,ij->i", points - self.points[nearest], self.normals[nearest])
        return float(np.mean((np.abs(off) < ON_SURFACE) & (squares < VOXEL**2)))


def _polar(points: Array) -> tuple[Array, Array]:
    x, y, _ = points.T
    return ((np.arctan2(y, x) / math.tau + 1) * SECTORS).astype(int) % SECTORS, np.hypot(x, y)
