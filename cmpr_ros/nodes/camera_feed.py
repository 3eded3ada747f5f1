"""The newest camera frame, handed from the executor to the worker thread."""

import threading
import time
from collections import deque
from dataclasses import dataclass

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.nodes.inputs import Input, LiveRobot
from cmpr_ros.recordings.messages import Message, frame_of, plain_frame, stamp_of
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.recordings.robot import DEPTH_SLACK, Robot
from cmpr_ros.recordings.stamps import STUCK, StampClock
from cmpr_ros.recordings.video import VideoDecoder

MOUNT_WAIT = 3.0
"""Seconds after the first image in which /tf_static may still come, before it is done without."""
DEPTH_WAIT = 0.03
"""Seconds that an image waits for its depth image."""
PACKETS = 5
"""Messages that may queue up. A video stream is spoilt by each one that is lost."""


@dataclass(frozen=True)
class Frame:
    """An image message that is not yet decoded."""

    message: Message
    topic: str
    arrived: float

    @property
    def stamp(self) -> int:
        """In nanoseconds."""
        return stamp_of(self.message)


class CameraFeed:
    """Keeps one frame. A newer one takes its place, and counts it as dropped."""

    def __init__(self, node: Node, settings: RecordingSettings, with_depth: bool) -> None:
        self._robot = Robot(settings)
        self._live = LiveRobot(node, self._robot, "odom", [Odometry])
        self._changed = threading.Condition()
        self._frame: Frame | None = None
        self._info: Message | None = None
        self._depths: deque[Message] = deque(maxlen=5)
        self._first_arrival: float | None = None
        self.dropped = 0
        self._node, self._stamps, self._video = node, StampClock(), VideoDecoder()
        self._images = Input(
            node, "image", [ImageMessage, CompressedImage], self._add_message, PACKETS
        )
        self._compressed = Input(
            node,
            f"{self._images.topic}/compressed",
            [CompressedImage],
            self._add_message,
            PACKETS,
            wanted=lambda: not self._images.is_published,
        )
        self._infos = Input(node, "camera_info", [CameraInfo], self._add_info)
        self._depth = Input(
            node, "depth", [ImageMessage], self._add_depth, wanted=lambda: with_depth
        )
        self._live.inputs += [self._infos, self._depth, self._images, self._compressed]

    def take(self, timeout: float) -> Frame | None:
        """The newest frame, once what it needs has arrived."""
        with self._changed:
            if not self._changed.wait_for(self._is_ready, timeout):
                return None
            frame, self._frame = self._frame, None
            return frame

    def decode(self, frame: Frame) -> Image:
        """The pixels with their camera."""
        with self._changed:
            info, depth = self._info, self._depth_of(frame)
        with self._live.lock:
            return self._robot.image(frame.message, info, frame.topic, depth)

    def odometry(self, stamp: int) -> tuple[str, Array | None]:
        """The odometry's frame and odom_from_base: from /tf, or else from the odom topic."""
        with self._live.lock:
            frame, topic = plain_frame(self._robot.settings.odom_frame), self._live.poses
            if self._robot.tree.connects(frame, self._robot.base) or not topic.trajectory:
                return frame, self._robot.pose(frame, stamp)
            return topic.parent, self._robot.pose(topic.parent, stamp, topic)

    def silence(self) -> str:
        """A warning about a topic that is needed and silent."""
        if self._images.silence() and self._compressed.silence():
            return self._images.silence()
        return "" if self._info or self._robot.calibration.cameras else self._infos.silence()

    def _is_ready(self) -> bool:
        if (frame := self._frame) is None or not (self._info or self._robot.calibration.cameras):
            return False
        lacks_depth = self._depth.is_published and not self._depth_of(frame)
        if lacks_depth and time.monotonic() - frame.arrived < DEPTH_WAIT:
            return False
        with self._live.lock:
            mounted = self._robot.mount(frame_of(frame.message), frame.stamp) is not None
        waited = time.monotonic() - (self._first_arrival or 0) > MOUNT_WAIT
        return mounted or waited or self._robot.calibration.base_from_camera is not None

    def _depth_of(self, frame: Frame) -> Message | None:
        return next(
            (d for d in self._depths if abs(stamp_of(d) - frame.stamp) <= DEPTH_SLACK), None
        )

    def _add_message(self, message: Message) -> None:
        self._stamps.mend(message, self._node.get_clock().now().nanoseconds)
        if self._stamps.is_stuck:
            self._node.get_logger().warning(STUCK.format(self._images.topic), once=True)
        try:
            for image in self._video.images(message):
                self._add_image(image)
        except InputError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=10)

    def _add_image(self, message: Message) -> None:
        with self._changed:
            self._first_arrival = self._first_arrival or time.monotonic()
            self.dropped += self._frame is not None
            self._frame = Frame(message, self._images.topic, time.monotonic())
            self._changed.notify()

    def _add_info(self, message: Message) -> None:
        with self._changed:
            self._info = message
            self._changed.notify()

    def _add_depth(self, message: Message) -> None:
        with self._changed:
            self._depths.append(message)
            self._changed.notify()
