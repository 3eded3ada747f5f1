"""Poses from the scans alone: each is registered to a map of the recent ones, by small_gicp."""

from collections import deque

import cv2
import numpy as np
import small_gicp
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.geometry.transforms import angle_between, apply, distance, invert, rigid, to_pose
from cmpr_ros.parallel import cores
from cmpr_ros.recordings.placement import LEAST_POINTS
from cmpr_ros.recordings.pose_files import poses_of
from cmpr_ros.recordings.recording import Poses, Recording
from cmpr_ros.views.cloud import base_from_cloud, to_cloud

OWN_ORIGIN = "odometry of"
VOXEL = 0.7
FIRST_GUESSES = (0.0, 1.5, -1.5, 3.0, -3.0)
"""Metres ahead that are tried for the first step, when the speed is still unknown."""
KEPT_EVERY, KEPT_TURN, KEPT = 4.0, 0.35, 10
"""Metres or radians between the scans that go into the map, and how many it holds."""


def estimate_poses(recording: Recording, max_gap: float) -> Poses:
    """The robot's path, in a frame at its first pose. It drifts, and closes no loops."""
    trajectory, odometer = Trajectory(max_gap=max_gap), _Odometer()
    scans = tqdm(recording.scans(), "odometry", recording.scan_count(), unit="scan", disable=None)
    for reading in scans:
        scan = reading.load()
        cloud = to_cloud(scan, reading.stamp, odometer.expected)
        if len(cloud.xyz) >= LEAST_POINTS:
            pose = odometer.add(reading.stamp, cloud.xyz, base_from_cloud(scan))
            trajectory.add(reading.stamp, to_pose(pose))
    world = f"{OWN_ORIGIN} {recording.name} from {trajectory.stamps[0] if trajectory else 0}"
    return poses_of(trajectory, "the scans' own odometry", world=world)


class _Odometer:
    """Poses are the robot's, in the frame of its first one."""

    def __init__(self) -> None:
        self._kept: deque[Array] = deque(maxlen=KEPT)
        self._stamp, self._pose = 0, np.eye(4)
        self._kept_at: Array | None = None
        self._velocity: Array | None = None

    def expected(self, stamp: int) -> Array:
        """The pose at a time, at constant speed."""
        if self._velocity is None:
            return self._pose
        step = self._velocity * (stamp - self._stamp) / SECOND
        return self._pose @ rigid(cv2.Rodrigues(step[3:])[0], step[:3])

    def add(self, stamp: int, xyz: Array, base_from_cloud: Array) -> Array:
        """The pose of a scan."""
        cloud, _ = small_gicp.preprocess_points(xyz.astype(float), VOXEL, num_threads=cores())
        pose = self.expected(stamp)
        if self._kept_at is not None:
            guesses = FIRST_GUESSES if self._velocity is None else (0.0,)
            starts = [pose @ base_from_cloud @ rigid(translation=(x, 0, 0)) for x in guesses]
            best = max(
                (self._aligned(cloud, start) for start in starts), key=lambda r: r.num_inliers
            )
            pose = rigid(*_orthonormal(best.T_target_source @ invert(base_from_cloud)))
            if stamp > self._stamp:
                step = invert(self._pose) @ pose
                turn = cv2.Rodrigues(step[:3, :3])[0].ravel()
                self._velocity = np.append(step[:3, 3], turn) * SECOND / (stamp - self._stamp)
        if (
            self._kept_at is None
            or distance(pose, self._kept_at) > KEPT_EVERY
            or angle_between(pose, self._kept_at) > KEPT_TURN
        ):
            self._kept.append(apply(pose @ base_from_cloud, cloud.points()[:, :3]))
            self._map, self._tree = small_gicp.preprocess_points(
                np.concatenate(self._kept), VOXEL, num_threads=cores()
            )
            self._kept_at = pose
        self._stamp, self._pose = stamp, pose
        return pose

    def _aligned(self, cloud: small_gicp.PointCloud, start: Array) -> small_gicp.RegistrationResult:
        return small_gicp.align(self._map, cloud, self._tree, start, num_threads=cores())


def _orthonormal(matrix: Array) -> tuple[Array, Array]:
    """Rounding errors would grow with each prediction."""
    return cv2.Rodrigues(cv2.Rodrigues(matrix[:3, :3])[0])[0], matrix[:3, 3]
