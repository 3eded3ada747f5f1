"""One camera's subscriptions."""

import time
from collections import deque
from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.camera_topics import CameraTopics
from cmpr_ros.nodes.inputs import SILENCE, Input
from cmpr_ros.recordings.messages import Message, stamp_of
from cmpr_ros.recordings.robot import DEPTH_SLACK
from cmpr_ros.recordings.stamps import STUCK, StampClock
from cmpr_ros.recordings.video import VideoDecoder

PACKETS = 30
"""Video packets that may queue up. A stream is spoilt by each one that is lost."""
RAW_IMAGES = 2
DEPTH_IMAGES = 15
"""Enough for an image that waits for its odometry, at 30 Hz."""


class LiveCamera:
    """Gives each image, with a stamp that advances, to `on_image`. Keeps what goes with it."""

    def __init__(
        self,
        node: Node,
        topics: CameraTopics,
        with_depth: bool,
        on_image: Callable[["LiveCamera", Message], None],
        on_change: Callable[[], None],
    ) -> None:
        self.topics, self._node = topics, node
        self._on_image, self._on_change = on_image, on_change
        self.info: Message | None = None
        self.first_arrival: float | None = None
        self._depths: deque[Message] = deque(maxlen=DEPTH_IMAGES)
        self._stamps, self._depth_stamps, self._video = StampClock(), StampClock(), VideoDecoder()
        self._undecoded: tuple[float, str] | None = None
        self._said_stuck = False
        depths = {Image: RAW_IMAGES, CompressedImage: PACKETS}
        self._images = Input(node, topics.image, list(depths), self._add_message, depths)
        self.name = self._images.topic
        self._compressed = Input(
            node,
            f"{self.name}/compressed",
            [CompressedImage],
            self._add_message,
            PACKETS,
            wanted=lambda: not self._images.is_published,
        )
        self._infos = Input(node, topics.camera_info, [CameraInfo], self._add_info)
        self._depth = Input(node, topics.depth, [Image], self._add_depth, wanted=lambda: with_depth)
        self.inputs = [self._infos, self._depth, self._images, self._compressed]

    @property
    def has_lens(self) -> bool:
        """From a CameraInfo or the calibration file."""
        return bool(self.info or self.topics.calibration.cameras)

    def depth_at(self, stamp: int) -> Message | None:
        """The depth image that goes with a colour image."""
        return next(
            (d for d in list(self._depths) if abs(stamp_of(d) - stamp) <= DEPTH_SLACK), None
        )

    def lacks_depth(self, stamp: int) -> bool:
        """Whether there are depth images, but not yet this one."""
        return self._depth.is_published and not self.depth_at(stamp)

    def outage(self) -> str:
        """Why it gives no frames, once that has lasted too long."""
        if self._compressed.silence() and (silence := self._images.silence()):
            return silence
        if self._undecoded and time.monotonic() - self._undecoded[0] > SILENCE:
            return self._undecoded[1]
        return "" if self.has_lens else self._infos.silence()

    def _add_message(self, message: Message) -> None:
        since = self._undecoded[0] if self._undecoded else time.monotonic()
        try:
            images = self._video.images(message)
        except InputError as error:
            self._undecoded = (since - SILENCE, str(error))
            return
        problem = f"the video on {self.name} has no key frame; make its encoder repeat them"
        self._undecoded = None if images else (since, problem)
        for image in images:  # Not the packets, several of which may share one frame's stamp.
            self._stamps.mend(image, self._node.get_clock().now().nanoseconds)
            if self._stamps.is_stuck and not self._said_stuck:
                self._said_stuck = True
                self._node.get_logger().warning(STUCK.format(self.name))
            self.first_arrival = self.first_arrival or time.monotonic()
            self._on_image(self, image)

    def _add_info(self, message: Message) -> None:
        self.info = message
        self._on_change()

    def _add_depth(self, message: Message) -> None:
        self._depths.append(
            self._depth_stamps.mend(message, self._node.get_clock().now().nanoseconds)
        )
        self._on_change()
