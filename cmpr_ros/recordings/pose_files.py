"""TUM and KITTI pose files."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.geometry.transforms import from_rows, to_pose
from cmpr_ros.recordings.recording import Poses
from cmpr_ros.recordings.tables import read_rows

TUM_COLUMNS = (
    "t|.*time.*|.*stamp.*",
    *(f"([tp]|p_.*)?{axis}" for axis in "xyz"),
    *(f"q(_.*)?{axis}" for axis in "xyzw"),
)
LATEST_SECONDS = 10**10
"""No clock in seconds reaches this, so a larger stamp is in nanoseconds."""


def poses_of(trajectory: Trajectory, source: str, frame: str = "map", world: str = "") -> Poses:
    """A trajectory of the robot as a recording's poses."""
    if not trajectory:
        raise InputError(f"{source} holds no valid pose")
    return Poses(trajectory.at, trajectory.stamps[0], trajectory.stamps[-1], frame, source, world)


def read_pose_file(
    path: Path,
    scan_stamps: Callable[[], Sequence[int]],
    from_kitti_pose: Callable[[Array], Array],
    max_gap: float,
) -> Trajectory:
    """The robot's path from TUM rows (stamp and pose) or KITTI rows (a matrix for each scan)."""
    rows = read_rows(path, (8, 12, 16), TUM_COLUMNS)
    trajectory = Trajectory(max_gap=max_gap)
    if len(rows[0]) == 8:
        _require_fine_times(path, [row[0] for row in rows])
        for number, (stamp, *values) in enumerate(rows, 1):
            pose = np.array(values, float)
            if abs(np.linalg.norm(pose[3:]) - 1) > 0.02:
                raise InputError(f"{path}, pose {number}: expected 'time x y z qx qy qz qw'")
            trajectory.add(int(stamp * SECOND if stamp < LATEST_SECONDS else stamp), pose)
        return trajectory
    stamps = scan_stamps()
    if len(rows) != len(stamps):
        raise InputError(
            f"{path} has {len(rows)} poses for {len(stamps)} scans; a KITTI file needs one "
            "for each scan, so use the TUM format, which has times"
        )
    for number, (scan_stamp, row) in enumerate(zip(stamps, rows, strict=True), 1):
        matrix = from_rows(np.array(row, float))
        if not np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=0.02):
            raise InputError(f"{path}, pose {number}: expected a 3x4 transform, row by row")
        trajectory.add(scan_stamp, to_pose(from_kitti_pose(matrix)))
    return trajectory


def _require_fine_times(path: Path, times: list[Decimal]) -> None:
    """A few poses may share a time, but not a fifth of them."""
    if (repeats := len(times) - len(set(times))) > max(len(times) / 5, 1):
        raise InputError(
            f"{path}: {repeats} of {len(times)} poses repeat another's time, so the times have "
            "been rounded, as spreadsheets do; save the file again with all their digits"
        )
