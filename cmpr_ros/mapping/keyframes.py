"""Which scans of a drive become keyframes."""

import math
from collections import Counter

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.transforms import distance, wrap, yaw_of
from cmpr_ros.recordings.recording import PoseAt, Reading, Scan
from cmpr_ros.views.cloud import Cloud, base_from_cloud, to_cloud

TURN = math.radians(60)
"""Turning this far makes a keyframe too, since many LiDARs do not see all round."""
LEAST_POINTS = 200
STEEPEST = math.radians(50)


class KeyframePicker:
    """Takes a drive's scans in order. `skipped` counts the unusable ones by reason."""

    def __init__(self, spacing: float) -> None:
        self._spacing = spacing
        self._last: Array | None = None
        self.skipped: Counter[str] = Counter()

    def wants(self, map_from_base: Array | None) -> bool:
        """Whether a scan taken here would be a keyframe."""
        if map_from_base is None:
            self.skipped["without a pose"] += 1
            return False
        if map_from_base[2, 2] < math.cos(STEEPEST):
            raise InputError(
                "the poses have the robot on its side or upside down; z must point up in both "
                "the map's frame and the base frame, so check --base-frame and --map-frame"
            )
        if self._last is None:
            return True
        turned = abs(wrap(yaw_of(map_from_base) - yaw_of(self._last)))
        return distance(map_from_base, self._last) >= self._spacing or turned > TURN

    def took(self, map_from_base: Array) -> None:
        """Note a keyframe."""
        self._last = map_from_base

    def pick(self, reading: Reading[Scan], pose_at: PoseAt) -> tuple[Array, Cloud] | None:
        """map_from_cloud and the cloud, if the scan is a keyframe. Only then is it decoded."""
        map_from_base = pose_at(reading.stamp)
        if not self.wants(map_from_base) or map_from_base is None:
            return None
        scan = reading.load()
        cloud = to_cloud(scan, reading.stamp, pose_at)
        if len(cloud.xyz) < LEAST_POINTS:
            self.skipped["empty"] += 1
            return None
        self.took(map_from_base)
        return map_from_base @ base_from_cloud(scan), cloud
