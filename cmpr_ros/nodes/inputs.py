"""Subscriptions that follow their publishers."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from tf2_msgs.msg import TFMessage

from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.nodes.running import every
from cmpr_ros.recordings.messages import Message, stamp_of
from cmpr_ros.recordings.robot import PoseTopic, Robot
from cmpr_ros.recordings.stamps import STUCK, StampClock

SILENCE = 5.0
HISTORY = 10 * SECOND
"""How far back transforms and poses are kept."""


class Input:
    """One topic, read with whatever type and quality of service its publishers have.

    A reliable subscriber hears nothing from a best-effort driver, and a best-effort one loses
    large messages from a reliable driver. So neither can be fixed in advance.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        types: Sequence[type],
        callback: Callable[[Message], None],
        depth: int | Mapping[type, int] = 1,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self._node, self._callback, self._wanted = node, callback, wanted
        self._depths = dict.fromkeys(types, depth) if isinstance(depth, int) else depth
        self._name, self.topic = topic, node.resolve_topic_name(topic)
        self._types = {
            f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}": kind for kind in types
        }
        self._subscriptions: dict[
            tuple[str, ReliabilityPolicy, DurabilityPolicy], Subscription
        ] = {}
        self.heard_at = time.monotonic()
        self.is_published = False
        """Whether it is wanted and has a publisher."""
        self.follow()

    def follow(self) -> None:
        """Subscribe so that every present publisher is heard."""
        found = self._node.get_publishers_info_by_topic(self.topic) if self._wanted() else []
        publishers = [each for each in found if each.topic_type in self._types]
        self.is_published = bool(publishers)
        if self._wanted() and not publishers:
            return
        offers = [each.qos_profile for each in publishers]
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        # Latched publishers get a subscription of their own, or their past messages would be lost.
        keys = {(publishers[0].topic_type, reliability, qos.durability) for qos in offers}
        for key in set(self._subscriptions) - keys:
            self._node.destroy_subscription(self._subscriptions.pop(key))
        for key in keys - set(self._subscriptions):
            kind = self._types[key[0]]
            profile = QoSProfile(depth=self._depths[kind], reliability=key[1], durability=key[2])
            self._subscriptions[key] = self._node.create_subscription(
                kind, self._name, self._hear, profile
            )

    def close(self) -> None:
        """Unsubscribe for good."""
        self._wanted = lambda: False
        self.follow()

    def silence(self) -> str:
        """A warning, once the topic has been silent for too long."""
        if time.monotonic() - self.heard_at < SILENCE:
            return ""
        others = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(self._types)
            and self._node.count_publishers(name)
            and not name.startswith(f"{self._node.get_fully_qualified_name()}/")
        ]
        return (
            f"nothing on {self.topic} for {SILENCE:g} s; topics of its type: "
            f"{', '.join(sorted(others)) or 'none'}"
        )

    def _hear(self, message: Message) -> None:
        self.heard_at = time.monotonic()
        self._callback(message)


class LiveRobot:
    """A robot's recent transforms and poses. Hold `lock` while reading them, or wait on it."""

    def __init__(
        self, node: Node, robot: Robot, pose_topic: str, pose_types: Sequence[type]
    ) -> None:
        self._node, self.robot, self.lock = node, robot, threading.Condition()
        self.poses = PoseTopic(robot.settings.max_pose_gap)
        self._stamps = StampClock()
        self.pose_input = Input(node, pose_topic, pose_types, self._add_pose, 100)
        self.inputs = [
            self.pose_input,
            Input(node, "/tf", [TFMessage], partial(self._add_transforms, static=False), 100),
            Input(node, "/tf_static", [TFMessage], partial(self._add_transforms, static=True), 100),
        ]
        """A node adds its other inputs here, to have them followed too."""
        every(node, 0.1, self._follow)

    def notify(self) -> None:
        """Wake the thread that waits on `lock`."""
        with self.lock:
            self.lock.notify()

    def trim(self) -> None:
        """Drop what is old, or from before the clock jumped back."""
        with self.lock:
            self.robot.tree.forget(HISTORY)
            self.poses.trajectory.forget(HISTORY)

    def _follow(self) -> None:
        for each in self.inputs:
            each.follow()
        self.trim()

    def _add_pose(self, message: Message) -> None:
        stamp = stamp_of(message)
        self._stamps.mend(message, self._node.get_clock().now().nanoseconds)
        if self._stamps.is_stuck:
            self._node.get_logger().warning(STUCK.format(self.pose_input.topic), once=True)
        elif stamp_of(message) != stamp:
            return  # Where a running clock repeats a stamp, it repeats the pose too.
        with self.lock:
            self.poses.add(message)
            self.notify()

    def _add_transforms(self, message: Message, static: bool) -> None:
        with self.lock:
            self.robot.add_transforms(message, static, self._node.get_clock().now().nanoseconds)
            self.notify()
