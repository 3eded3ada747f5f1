"""How long the robot has stood."""

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance

SCATTER = {"odometry": 0.02, "fix": 0.5}
"""Metres by which the poses of a standing robot differ."""


class Standstill:
    """Judges by the odometry, or without it by the fixes."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[int, Array]] = {}

    def restart(self) -> None:
        """Count from the next pose."""
        self._since = {}

    def seconds(self, stamp: int, odom_from_base: Array | None, fix: Array | None) -> float:
        """Take each image's poses, and give the time that the robot has stood by then."""
        source, pose = ("fix", fix) if odom_from_base is None else ("odometry", odom_from_base)
        if pose is None:
            return 0.0
        start, place = self._since.setdefault(source, (stamp, pose))
        if distance(pose, place) > SCATTER[source]:
            self._since = {source: (stamp, pose)}
            return 0.0
        return (stamp - start) / SECOND
