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
    is_fixed: bool = False
    """It comes from /tf_static, which only completes the tree of a robot without odometry."""

    @property
    def measured(self) -> Array | None:
        """odom_from_base, where it tells how the robot moves."""
        return None if self.is_fixed else self.odom_from_base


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
            return OdometryReading(self.frame, pose, self._newest() is None)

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
