"""Where on the robot its scans are taken from, whatever frame a driver has put them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.geometry.transforms import apply, rigid
from cmpr_ros.geometry.viewpoint import find_up, find_viewpoint

ROOFS = list(1.7 * np.vstack([np.eye(3), -np.eye(3)]))
"""Where a LiDAR usually is, above a frame on the road, whichever axis is up."""
OWN_BODY = 1.0
"""Metres around the cloud's origin that hold missing returns and the robot itself."""
LEAST_POINTS = 200


@dataclass(frozen=True)
class Placement:
    """In the robot's frame."""

    position: Array
    up: Array
    is_stated: bool
    """Whether the position is the origin of the clouds' frame."""

    def applied_to(self, scan: Scan, is_fixed: bool) -> Scan:
        """A scan around its LiDAR. One whose frame is not fixed to the robot has been deskewed."""
        if self.is_stated and is_fixed:
            return replace(scan, up=self.up)
        mount = rigid(translation=self.position)
        with np.errstate(invalid="ignore", over="ignore"):
            xyz = apply(rigid(translation=-self.position) @ scan.base_from_lidar, scan.xyz)
        xyz[~scan.xyz.any(axis=1)] = np.nan
        times = scan.times if is_fixed else None
        return Scan(xyz.astype(np.float32), scan.intensity, mount, times, self.up)


def in_base(scans: Sequence[Scan]) -> list[Array]:
    """The (N, 3) float32 returns of those scans that have enough, in the robot's frame."""
    clouds = []
    for scan in scans:
        with np.errstate(invalid="ignore", over="ignore"):
            squares = np.einsum("ij,ij->i", scan.xyz, scan.xyz)
        xyz = scan.xyz.compress(np.isfinite(squares) & (squares > OWN_BODY**2), axis=0)
        if len(xyz) >= LEAST_POINTS:
            clouds.append(apply(scan.base_from_lidar, xyz).astype(np.float32, copy=False))
    return clouds


def find_placement(
    scans: Sequence[Scan], frames: Sequence[Array], is_fixed: bool
) -> Placement | None:
    """From some scans, and the origins of the robot's frames. None if all the scans are empty."""
    if not (clouds := in_base(scans)):
        return None
    stated = scans[0].base_from_lidar[:3, 3]
    position, _ = find_viewpoint(clouds, [stated] * is_fixed, frames, ROOFS)
    up = find_up([xyz - position.astype(np.float32) for xyz in clouds])
    return Placement(position, up, position is stated)
