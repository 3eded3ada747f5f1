"""The robot's odometry as it arrives: from /tf, or else from the `odom` topic."""

from dataclasses import dataclass

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.nodes.inputs import LiveRobot
from cmpr_ros.recordings.messages import plain_frame

SAME_INSTANT = SECOND // 1000


@dataclass(frozen=True)
class OdometryReading:
    """Where the robot is in the odometry's frame, if that is known."""

    frame: str
    odom_from_base: Array | None
    lag: float | None
    """Seconds from its newest reading to the time asked for, or None if it has no readings."""

    @property
    def measured(self) -> Array | None:
        """odom_from_base, unless it is from /tf_static, where it only completes the tree."""
        return None if self.lag is None else self.odom_from_base

    @property
    def status(self) -> str:
        """For people to read."""
        if self.lag is None:
            return "none"
        if self.odom_from_base is not None:
            return "used"
        side = "older" if self.lag > 0 else "newer"
        return f"missing at the image's stamp; its last reading is {abs(self.lag):.2f} s {side}"


class LiveOdometry:
    """Any thread may ask."""

    def __init__(self, live: LiveRobot) -> None:
        self._live, self._robot = live, live.robot
        self._on_tf = plain_frame(live.robot.settings.odom_frame)

    @property
    def frame(self) -> str:
        """The frame that it is in."""
        with self._live.lock:
            return self._live.poses.parent if self._is_from_topic() else self._on_tf

    def at(self, stamp: int) -> OdometryReading:
        """Interpolated."""
        with self._live.lock:
            topic = self._live.poses if self._is_from_topic() else None
            pose = self._robot.pose(self.frame, stamp, topic)
            lag = None if (newest := self._newest()) is None else (stamp - newest) / SECOND
            return OdometryReading(self.frame, pose, lag)

    def newest(self) -> int | None:
        """The time up to which it is known, or None if there is none."""
        with self._live.lock:
            self._live.trim()
            return self._newest()

    def is_due(self, stamp: int) -> bool:
        """Whether it has yet to reach a time, and is near enough for the next reading to help."""
        newest, reach = self._newest(), self._robot.settings.max_pose_gap * SECOND
        return newest is not None and SAME_INSTANT < stamp - newest < reach

    def is_starting(self) -> bool:
        """Whether its topic has a publisher, but no reading yet."""
        return self._live.pose_input.is_published and self._newest() is None

    def _is_from_topic(self) -> bool:
        on_tf = self._robot.tree.connects(self._on_tf, self._robot.base)
        return bool(self._live.poses.trajectory) and not on_tf

    def _newest(self) -> int | None:
        with self._live.lock:
            tree, base = self._robot.tree, self._robot.base
            if self._is_from_topic():
                return self._live.poses.trajectory.stamps[-1]
            parts = tree.moving(self._on_tf, base) if tree.connects(self._on_tf, base) else {}
            moved = [part for part in parts.values() if part.has_moved]
            if moved:  # A mount that is repeated on /tf now and then holds nothing up.
                return min(part.stamps[-1] for part in moved)
            return max((part.stamps[-1] for part in parts.values()), default=None)
