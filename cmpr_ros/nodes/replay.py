"""Playing a recording to the live localizer."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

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
from cmpr_ros.nodes.camera_topics import COMPANIONS, companions
from cmpr_ros.nodes.running import ros, spin
from cmpr_ros.recordings.messages import Message, pose_of, stamp_of
from cmpr_ros.recordings.outgoing import Outgoing, camera_prefix, outgoing
from cmpr_ros.recordings.recording import Reading, Recording, T

NODE_WAIT, ANSWER_WAIT = 60.0, 5.0
LONGEST_PAUSE = 2.0
START = "start it with 'ros2 launch cmpr_ros localize.launch.py'"


@dataclass
class Exchange:
    """One image, and what came back for it."""

    sent: float
    camera: str = ""
    seconds: float | None = None
    candidates: tuple[Candidate, ...] = ()
    pose: Array | None = None
    covariance: Array | None = None
    answered: threading.Event = field(default_factory=threading.Event)


class Replay(Node):
    """Publishes cameras with their transforms, odometry and clock, and never the true poses."""

    def __init__(self, localizer: str) -> None:
        super().__init__("cmpr_replay")
        self.localizer = self.resolve_topic_name(localizer)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._outlets: dict[str, Publisher] = {
            "odom": self.create_publisher(Odometry, "odom", 50),
            "tf_static": self.create_publisher(TFMessage, "/tf_static", latched),
        }
        self._cameras: dict[str, str] = {}
        """The recording's name for each of the outgoing image topics."""
        self._clock_outlet = self.create_publisher(Clock, "/clock", 10)
        self.exchanges: dict[int, Exchange] = {}
        self.facts: dict[str, str] = {}
        self.map_ids: set[str] = set()
        self.create_subscription(DiagnosticArray, "/diagnostics", self._add_status, 10)
        self.create_subscription(PointCloud2, f"{self.localizer}/matches", self._add_matches, 100)
        self.create_subscription(
            PoseWithCovarianceStamped, f"{self.localizer}/pose", self._add_pose, 100
        )

    def connect(self, cameras: Sequence[str], with_depth: bool, stop: threading.Event) -> list[str]:
        """Wait until the node reads a recording's cameras, or those it was told to. Gives them."""
        self._await(lambda: bool(self.facts), f"no node {self.localizer} is running; {START}", stop)
        routes = self._routes(cameras)
        for number, (camera, topic) in enumerate(routes.items()):
            prefix = camera_prefix(number, len(routes))
            info, depth = COMPANIONS if topic == "image" else companions(self, topic, not prefix)
            self._cameras[f"{prefix}image"] = camera
            self._outlets[f"{prefix}camera_info"] = self.create_publisher(CameraInfo, info, 5)
            if with_depth:  # A DXPR node waits for depth images once their topic exists.
                self._outlets[f"{prefix}depth"] = self.create_publisher(Image, depth, 5)
            self._outlets[f"{prefix}image"] = self.create_publisher(Image, topic, 5)
        for name, outlet in self._outlets.items():
            if name != "odom" and not name.endswith("depth"):
                problem = (
                    f"no node {self.localizer} reads {outlet.topic_name}; {START}, or remap it"
                )
                self._await(outlet.get_subscription_count, problem, stop)
        return list(routes)

    def play(self, messages: Iterable[Outgoing], rate: float, stop: threading.Event) -> None:
        """At `rate` times the recorded speed, or at 0, each image once the last is answered."""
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
            if (camera := self._cameras.get(each.topic)) is not None:
                exchange = self.exchanges[each.stamp] = Exchange(time.monotonic(), camera)
            self._outlets[each.topic].publish(data)
        if exchange and not stop.is_set():
            deadline = time.monotonic() + ANSWER_WAIT
            for last in {each.camera: each for each in self.exchanges.values()}.values():
                last.answered.wait(deadline - time.monotonic())
            stop.wait(0.2)  # A pose travels on another topic.

    def _routes(self, cameras: Sequence[str]) -> dict[str, str]:
        """The cameras to play, each with its topic."""
        named = [topic for topic in self.facts.get("image_topic", "").split(", ") if topic]
        if len(cameras) == 1 and (not named or named == [self.resolve_topic_name("image")]):
            return {cameras[0]: "image"}
        if not named:
            return {
                name: f"{camera_prefix(i, len(cameras))}image" for i, name in enumerate(cameras)
            }
        routes = {
            name: topic
            for name in cameras
            for topic in named
            if topic.removesuffix("/compressed").endswith(name.removesuffix("/compressed"))
        }
        if not routes:
            raise InputError(
                f"{self.localizer} reads only {', '.join(named)}, and the recording has "
                f"{', '.join(cameras)}; start the node without them, or give --image-topic and "
                "remap image and camera_info"
            )
        return routes

    def _await(self, condition: Callable[[], object], problem: str, stop: threading.Event) -> None:
        deadline = time.monotonic() + NODE_WAIT
        while not condition() and not stop.wait(0.05):
            if time.monotonic() > deadline:
                raise InputError(problem)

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
    """Play a recording's cameras to a running node."""
    cameras, first = recording.cameras(), next(recording.images()).load()
    odometry = fair_odometry(recording, recording.poses_if_any())

    def play() -> None:
        played = node.connect(cameras, bool(recording.settings.depth_topic), stop)
        images = _distinct(each for each in recording.images() if each.camera in played)
        base = recording.settings.base_frame
        node.play(outgoing(images, odometry=odometry, base=base, cameras=played), rate, stop)

    with ros(ros_args) as stop, ThreadPoolExecutor(1) as pool:
        node = Replay(localizer)
        player = pool.submit(play)
        spin(node, player.done)
        player.result()
        node.destroy_node()
    of_camera = first.camera.base_from_camera is None
    answers = [
        (
            Result(stamp, e.candidates, e.pose, e.covariance, of_camera=of_camera, camera=e.camera),
            e.seconds,
        )
        for stamp, e in node.exchanges.items()
        if e.seconds is not None
    ]
    sent = Counter(exchange.camera for exchange in node.exchanges.values())
    return Outcome(sent, answers, node.facts, frozenset(node.map_ids - {""}))


def _distinct(readings: Iterable[Reading[T]]) -> Iterator[Reading[T]]:
    """Equal stamps a nanosecond apart, since an answer names its image by the stamp alone."""
    taken: set[int] = set()
    for reading in readings:
        stamp = next(each for each in itertools.count(reading.stamp) if each not in taken)
        taken.add(stamp)
        yield replace(reading, stamp=stamp)
