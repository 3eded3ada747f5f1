"""The map's frame, and the transform that joins it to the odometry's."""

import threading
from dataclasses import dataclass

from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.results import Result
from cmpr_ros.nodes import conversions
from cmpr_ros.nodes.live_odometry import LiveOdometry, OdometryReading
from cmpr_ros.nodes.running import every
from cmpr_ros.nodes.settings import HandOffSettings
from cmpr_ros.recordings.messages import plain_frame

PERIOD = 0.05
SAME_CLOCK = 5 * SECOND
"""Stamps further from the node's clock are another's: those of a bag without use_sim_time."""


def global_frame(settings: HandOffSettings, of_map: str, of_odometry: str) -> str:
    """The name under which the map's frame is published.

    A map that was built on odometry has the name of its frame. But that frame was the mapping
    run's, and the robot's starts anew at each power-on.
    """
    clashes = of_map in ("odom", of_odometry)
    return plain_frame(settings.global_frame) or ("map" if clashes else of_map)


@dataclass(frozen=True)
class _Correction:
    frame: str
    odom_frame: str
    map_from_odom: Array
    follows_clock: bool


class MapToOdom:
    """Sends the last fix's transform with each result, and on a timer in between."""

    def __init__(self, node: Node, odometry: LiveOdometry, tolerance: float) -> None:
        self._node, self._odometry, self._ahead = node, odometry, round(tolerance * SECOND)
        self._publisher = node.create_publisher(TFMessage, "/tf", 10)
        self._lock = threading.RLock()
        self._correction: _Correction | None = None
        self._sent = self._present = 0
        every(node, PERIOD, self._repeat)

    def forget(self) -> None:
        """Stop repeating the transform, which belongs to another map, place or run."""
        with self._lock:
            self._correction, self._sent, self._present = None, 0, 0

    def offer(self, result: Result, frame: str, odometry: OdometryReading) -> None:
        """Take each result. A camera's pose is never passed off as the robot's."""
        log, is_fix = self._node.get_logger(), result.pose is not None and not result.of_camera
        with self._lock:
            if frame == odometry.frame:
                log.warning(
                    f"publish_tf cannot join '{frame}' to itself; set global_frame or odom_frame",
                    throttle_duration_sec=30,
                )
            elif is_fix and odometry.odom_from_base is not None:
                map_from_odom = result.pose @ invert(odometry.odom_from_base)
                follows_clock = abs(self._now() - result.stamp) < SAME_CLOCK
                self._correction = _Correction(frame, odometry.frame, map_from_odom, follows_clock)
            elif is_fix:
                log.warning(
                    "publish_tf needs odometry at each image's time", throttle_duration_sec=10
                )
            self._send(max(result.stamp, self._sent + 1))  # tf2 ignores a repeated stamp.

    def _repeat(self) -> None:
        newest = self._odometry.newest() or 0
        with self._lock:
            if self._correction is None:
                return
            present = max(newest, self._now() if self._correction.follows_clock else 0)
            if present < self._present - SECOND:  # A simulation or a bag has started again.
                self.forget()
                return
            self._present = present
            if present > self._sent:
                self._send(present)

    def _send(self, stamp: int) -> None:
        if known := self._correction:
            self._sent, top = stamp, conversions.header(stamp + self._ahead, known.frame)
            transform = conversions.transform(top, known.odom_frame, known.map_from_odom)
            self._publisher.publish(TFMessage(transforms=[transform]))

    def _now(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)
