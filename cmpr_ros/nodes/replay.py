"""Playing a recording to the live localizer."""

import itertools
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from tf2_msgs.msg import TFMessage

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.queries import fair_odometry
from cmpr_ros.evaluation.replay_score import Outcome
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_pose
from cmpr_ros.localization.results import Candidate, Result
from cmpr_ros.nodes import conversions
from cmpr_ros.nodes.running import ros, spin
from cmpr_ros.recordings.messages import Message, pose_of, stamp_of
from cmpr_ros.recordings.outgoing import Outgoing, outgoing
from cmpr_ros.recordings.recording import Recording

NODE_WAIT, ANSWER_WAIT = 60.0, 5.0
LONGEST_PAUSE = 2.0


@dataclass
class Exchange:
    """One image, and what came back for it."""

    sent: float
    seconds: float | None = None
    candidates: tuple[Candidate, ...] = ()
    pose: Array | None = None
    covariance: Array | None = None
    answered: threading.Event = field(default_factory=threading.Event)


class Replay(Node):
    """Publishes a camera with its transforms, odometry and clock, and never the true poses."""

    def __init__(self, localizer: str) -> None:
        super().__init__("cmpr_replay")
        self.localizer = self.resolve_topic_name(localizer)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._outlets: dict[str, Publisher] = {
            "image": self.create_publisher(Image, "image", 5),
            "camera_info": self.create_publisher(CameraInfo, "camera_info", 5),
            "odom": self.create_publisher(Odometry, "odom", 50),
            "tf_static": self.create_publisher(TFMessage, "/tf_static", latched),
        }
        self._clock_outlet = self.create_publisher(Clock, "/clock", 10)
        self.exchanges: dict[int, Exchange] = {}
        self.facts: dict[str, str] = {}
        self.map_ids: set[str] = set()
        self.create_subscription(DiagnosticArray, "/diagnostics", self._add_status, 10)
        self.create_subscription(PointCloud2, f"{self.localizer}/matches", self._add_matches, 100)
        self.create_subscription(
            PoseWithCovarianceStamped, f"{self.localizer}/pose", self._add_pose, 100
        )

    def play(self, messages: Iterable[Outgoing], rate: float, stop: threading.Event) -> None:
        """At `rate` times the recorded speed, or at 0, each image once the last is answered."""
        self._await_localizer(stop)
        due, previous, exchange = time.monotonic(), None, None
        for each in itertools.takewhile(lambda _: not stop.is_set(), messages):
            data = each.serialized()
            if each.stamp != previous:
                if rate and previous is not None:
                    due += min(max(each.stamp - previous, 0) / SECOND, LONGEST_PAUSE) / rate
                    stop.wait(due - time.monotonic())
                elif exchange:
                    exchange.answered.wait(ANSWER_WAIT)
                else:
                    due = time.monotonic()
                previous = each.stamp
                self._clock_outlet.publish(Clock(clock=conversions.header(each.stamp, "").stamp))
            if each.topic == "image":
                exchange = self.exchanges[each.stamp] = Exchange(time.monotonic())
            self._outlets[each.topic].publish(data)
        if exchange and not stop.is_set():
            exchange.answered.wait(ANSWER_WAIT)
            stop.wait(0.2)  # Its pose travels on another topic.

    def add_depth(self) -> None:
        """Publish depth images too. A DXPR node waits for them once this topic exists."""
        self._outlets["depth"] = self.create_publisher(Image, "depth", 5)

    def _await_localizer(self, stop: threading.Event) -> None:
        deadline, outlets = time.monotonic() + NODE_WAIT, self._outlets
        while not stop.wait(0.05):
            if self.facts and all(
                outlets[name].get_subscription_count()
                for name in ("image", "camera_info", "tf_static")
            ):
                return
            if time.monotonic() > deadline:
                raise InputError(
                    f"no node {self.localizer} reads {outlets['image'].topic_name}; start it with "
                    "'ros2 launch cmpr_ros localize.launch.py', or remap image and camera_info"
                )

    def _add_status(self, message: Message) -> None:
        for status in message.status:
            if status.name == self.localizer:
                self.facts = {pair.key: pair.value for pair in status.values}
                self.map_ids.add(self.facts.get("map_id", ""))

    def _add_matches(self, message: Message) -> None:
        if exchange := self.exchanges.get(stamp_of(message)):
            exchange.seconds = time.monotonic() - exchange.sent
            rows = np.frombuffer(message.data, conversions.MATCH).tolist()
            exchange.candidates = tuple(
                Candidate(row[8], row[7], from_pose(row[:7])) for row in rows
            )
            exchange.answered.set()

    def _add_pose(self, message: Message) -> None:
        if exchange := self.exchanges.get(stamp_of(message)):
            exchange.covariance = np.reshape(message.pose.covariance, (6, 6))
            exchange.pose = from_pose(pose_of(message))


def replay(recording: Recording, localizer: str, rate: float, ros_args: list[str]) -> Outcome:
    """Play a recording's camera to a running node."""
    first = next(recording.images()).load()
    odometry = fair_odometry(recording, recording.poses_if_any())
    messages = outgoing(recording.images(), odometry=odometry, base=recording.settings.base_frame)
    with ros(ros_args) as stop, ThreadPoolExecutor(1) as pool:
        node = Replay(localizer)
        if recording.settings.depth_topic:
            node.add_depth()
        player = pool.submit(node.play, messages, rate, stop)
        spin(node, player.done)
        player.result()
        node.destroy_node()
    of_camera = first.camera.base_from_camera is None
    answers = [
        (Result(stamp, e.candidates, e.pose, e.covariance, of_camera=of_camera), e.seconds)
        for stamp, e in node.exchanges.items()
        if e.seconds is not None
    ]
    return Outcome(len(node.exchanges), answers, node.facts, frozenset(node.map_ids - {""}))
