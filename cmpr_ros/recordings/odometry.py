"""Poses from the scans alone, by KISS-ICP."""

import numpy as np
from tqdm import tqdm

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import Trajectory
from cmpr_ros.geometry.transforms import invert, to_pose
from cmpr_ros.recordings.pose_files import poses_of
from cmpr_ros.recordings.recording import Poses, Recording

OWN_ORIGIN = "odometry of"


def estimate_poses(recording: Recording, max_gap: float) -> Poses:
    """The robot's path, in a frame at its first pose. It drifts, and closes no loops."""
    try:
        from kiss_icp.config import load_config
        from kiss_icp.kiss_icp import KissICP
    except ImportError as error:
        raise InputError("--odometry needs KISS-ICP: pip install kiss-icp") from error
    icp, trajectory = KissICP(load_config(None)), Trajectory(max_gap=max_gap)
    scans = tqdm(recording.scans(), "odometry", recording.scan_count(), unit="scan", disable=None)
    for reading in scans:
        scan = reading.load()
        returned = np.isfinite(scan.xyz).all(axis=1) & scan.xyz.any(axis=1)
        if np.count_nonzero(returned) < 100:
            continue
        times = np.zeros(0) if scan.times is None else scan.times[returned].astype(float)
        icp.register_frame(scan.xyz[returned].astype(float), times)
        # A deskewed sweep is registered where it ends.
        stamp = reading.stamp + round(1e9 * times.max()) if len(times) else reading.stamp
        mount = scan.base_from_lidar
        trajectory.add(stamp, to_pose(mount @ icp.last_pose @ invert(mount)))
    world = f"{OWN_ORIGIN} {recording.name} from {trajectory.stamps[0] if trajectory else 0}"
    return poses_of(trajectory, "KISS-ICP", world=world)
