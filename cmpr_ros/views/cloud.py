"""A scan reduced to what a map keeps."""

import math
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.geometry.sensors import PoseAt, Scan
from cmpr_ros.geometry.transforms import apply, invert, levelled

MIN_RANGE, MAX_RANGE = 1.0, 120.0
STEP = 0.02
"""Points are rounded to this many metres."""
COLUMNS, ROWS = 896, 560
"""Directions around, and from pole to pole, in each of which one point is kept."""
FINE_BAND = (math.radians(-17), math.radians(12))
"""Outside these elevations, which no view shows in detail, every third direction is kept."""
SPARSE_BEAMS = 27


@dataclass(frozen=True)
class Cloud:
    """(N, 3) float32 points around the LiDAR, in the robot's axes, with (N,) uint8 intensity."""

    xyz: Array
    intensity: Array
    intensity_scale: float = 0.0
    """The sensor's intensity is `intensity_scale * (intensity / 255) ** 2`."""

    def moved(self, transform: Array) -> "Cloud":
        """The same points in another frame."""
        return Cloud(apply(transform, self.xyz), self.intensity, self.intensity_scale)

    def only(self, keep: Array) -> "Cloud":
        """The points of a mask."""
        return Cloud(self.xyz.compress(keep, axis=0), self.intensity[keep], self.intensity_scale)

    def directions(self) -> tuple[Array, Array]:
        """Azimuth and elevation of each point."""
        x, y, z = np.ascontiguousarray(self.xyz.T)
        return np.arctan2(y, x), np.arctan2(z, np.sqrt(x * x + y * y))

    def is_sparse(self) -> bool:
        """Whether fewer beams cross the view than a 64-beam LiDAR has there."""
        azimuth, elevation = self.directions()
        in_band = azimuth[(elevation > FINE_BAND[0]) & (elevation < FINE_BAND[1])]
        counts = np.bincount(((in_band / math.tau + 0.5) * COLUMNS / 8).astype(int))
        return not counts.any() or bool(np.median(counts[counts > 0]) < 8 * SPARSE_BEAMS)


def base_from_cloud(scan: Scan) -> Array:
    """The frame of the scan's `Cloud`: the LiDAR's position with the robot's axes, levelled."""
    return levelled(scan.up, scan.base_from_lidar[:3, 3])


def to_cloud(scan: Scan, stamp: int = 0, pose_at: PoseAt | None = None) -> Cloud:
    """Drop missing returns, undo the robot's motion during the sweep, level and thin a scan."""
    with np.errstate(over="ignore", invalid="ignore"):
        squared = np.einsum("ij,ij->i", scan.xyz, scan.xyz)
    returned = np.flatnonzero((squared > MIN_RANGE**2) & (squared < MAX_RANGE**2))
    xyz = apply(
        scan.base_from_lidar, scan.xyz.take(returned, axis=0).astype(np.float32, copy=False)
    )
    if scan.times is not None and pose_at is not None and len(xyz):
        xyz = _deskew(xyz, np.nan_to_num(scan.times[returned]), stamp, pose_at)
    # NumPy is several times faster along three long rows than along many short ones.
    rows = np.subtract(xyz.T, scan.base_from_lidar[:3, 3:].astype(np.float32), order="C")
    if scan.up[2] != 1:
        rows = levelled(scan.up)[:3, :3].T.astype(np.float32) @ rows

    x, y, z = rows
    across = np.sqrt(x * x + y * y)
    kept = _nearest_by_direction(np.arctan2(y, x), np.arctan2(z, across), across)
    xyz = np.round(rows.take(kept, axis=1).T.copy() / np.float32(STEP)) * np.float32(STEP)
    if scan.intensity is not None and len(kept):
        level = np.nan_to_num(scan.intensity[returned[kept]].astype(np.float32), posinf=0).clip(0)
        if (scale := float(np.percentile(level, 99.9))) > 0:
            coded = np.round(255 * np.sqrt(np.minimum(level / scale, 1)))
            return Cloud(xyz, coded.astype(np.uint8), scale)
    return Cloud(xyz, np.zeros(len(xyz), np.uint8))


def _deskew(xyz: Array, times: Array, stamp: int, pose_at: PoseAt) -> Array:
    """Move points in the robot's frame to where they were at the stamp."""
    reference = pose_at(stamp)
    if reference is None:
        return xyz
    knots = np.union1d(np.linspace(times.min(), times.max(), 7), [0.0])
    known = [(t, pose) for t in knots if (pose := pose_at(stamp + round(t * 1e9))) is not None]
    if len(known) < 2:
        return xyz
    knots = np.array([t for t, _ in known])
    motions = np.array([(invert(reference) @ pose)[:3] for _, pose in known], np.float32)
    # Past the last pose, the last stretch of motion goes on.
    before = (np.searchsorted(knots, times) - 1).clip(0, len(knots) - 2)
    share = ((times - knots[before]) / np.diff(knots)[before]).astype(np.float32)
    motion = motions[before] + share[:, None, None] * np.diff(motions, axis=0)[before]
    return np.einsum("nij,nj->ni", motion[:, :, :3], xyz) + motion[:, :, 3]


@compiled()
def _nearest_by_direction(azimuth: Array, elevation: Array, depth: Array) -> Array:
    """Indices of the nearest point in each direction, row by row, an order that packs well."""
    nearest = np.full(ROWS * COLUMNS, -1, np.int32)
    for i in range(len(depth)):
        column = int((azimuth[i] / math.tau + 1) * COLUMNS) % COLUMNS
        row = min(int((elevation[i] / math.pi + 0.5) * ROWS), ROWS - 1)
        if not FINE_BAND[0] < elevation[i] < FINE_BAND[1]:
            column, row = column - column % 3, row - row % 3
        cell = row * COLUMNS + column
        if nearest[cell] < 0 or depth[i] < depth[nearest[cell]]:
            nearest[cell] = i
    return nearest[nearest >= 0]
