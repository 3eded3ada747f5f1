"""Subscriptions that follow their publishers."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from tf2_msgs.msg import TFMessage

from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.nodes.running import every
from cmpr_ros.recordings.messages import Message
from cmpr_ros.recordings.robot import PoseTopic, Robot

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
        depth: int = 1,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self._node, self._callback, self._depth = node, callback, depth
        self._wanted = wanted
        self._name, self.topic = topic, node.resolve_topic_name(topic)
        self._types = {
            f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}": kind for kind in types
        }
        self._subscriptions: dict[
            tuple[str, ReliabilityPolicy, DurabilityPolicy], Subscription
        ] = {}
        self.heard_at = time.monotonic()
        self.follow()

    @property
    def is_published(self) -> bool:
        """Whether a publisher has been found."""
        return bool(self._subscriptions)

    def follow(self) -> None:
        """Subscribe so that every present publisher is heard."""
        found = self._node.get_publishers_info_by_topic(self.topic) if self._wanted() else []
        publishers = [each for each in found if each.topic_type in self._types]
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
            profile = QoSProfile(depth=self._depth, reliability=key[1], durability=key[2])
            self._subscriptions[key] = self._node.create_subscription(
                self._types[key[0]], self._name, self._hear, profile
            )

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
    """A robot's recent transforms and poses. Hold `lock` while reading them."""

    def __init__(
        self, node: Node, robot: Robot, pose_topic: str, pose_types: Sequence[type]
    ) -> None:
        self.robot, self.lock = robot, threading.Lock()
        self.poses = PoseTopic(robot.settings.max_pose_gap)
        self.inputs = [
            Input(node, pose_topic, pose_types, self._add_pose, 100),
            Input(node, "/tf", [TFMessage], partial(self._add_transforms, static=False), 100),
            Input(node, "/tf_static", [TFMessage], partial(self._add_transforms, static=True), 100),
        ]
        """A node adds its other inputs here, to have them followed too."""
        every(node, 0.1, self._follow)

    def _follow(self) -> None:
        for each in self.inputs:
            each.follow()
        with self.lock:
            self.robot.tree.forget(HISTORY)
            self.poses.trajectory.forget(HISTORY)

    def _add_pose(self, message: Message) -> None:
        with self.lock:
            self.poses.add(message)

    def _add_transforms(self, message: Message, static: bool) -> None:
        with self.lock:
            self.robot.add_transforms(message, static)
