"""The map builder as a ROS 2 node."""

import time
from collections import deque
from functools import partial

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance
from cmpr_ros.mapping.live import LiveMap
from cmpr_ros.nodes.inputs import Input, LiveRobot
from cmpr_ros.nodes.running import declare, every, ros, spin
from cmpr_ros.nodes.settings import MAP_BUILDER
from cmpr_ros.recordings.messages import Message, stamp_of
from cmpr_ros.recordings.pose_check import NEAREST
from cmpr_ros.recordings.pose_sources import TF, path, require_one_path, world_frames
from cmpr_ros.recordings.recording import Reading
from cmpr_ros.recordings.robot import PoseTopic, Robot
from cmpr_ros.recordings.stamps import STUCK, StampClock

POSE_WAIT = 2.0
"""Seconds that a scan waits for its pose, which SLAM gives late."""
SWEEP = SECOND // 10
WAITING_SCANS = 60
PLACES = 5
"""The scans of this many places show where the LiDAR is, and which way is up."""


class MapBuilderNode(Node):
    """Poses come from the `pose` topic if it is published, and from /tf otherwise."""

    def __init__(self) -> None:
        super().__init__("cmpr_map_builder")
        settings, running, reading = declare(self, MAP_BUILDER)
        self._robot, model = Robot(reading), load_model(running)
        self._map = LiveMap(model, settings)
        if self._map.recovered:
            self.get_logger().warning(
                f"saved the keyframes of an interrupted session as {self._map.recovered}"
            )
        self._waiting: deque[tuple[float, Message]] = deque(maxlen=WAITING_SCANS)
        self._clock_of_scans = StampClock()
        self._sample: list[tuple[Array, Message]] = []
        self._live = LiveRobot(
            self, self._robot, "pose", [Odometry, PoseStamped, PoseWithCovarianceStamped]
        )
        self._scans = Input(self, "points", [PointCloud2], self._add_scan, 20)
        self._live.inputs.append(self._scans)
        self.create_service(Trigger, "~/save", self._save)
        every(self, 0.05, self._drain)
        every(self, 1.0, self._report)
        self.get_logger().info(f"ready: mapping into {settings.out}, on {model.scan_graph.device}")

    def finish(self) -> None:
        """Save what is unsaved."""
        self._drain(patience=0)
        if doubt := self._map.doubt():
            self.get_logger().error(f"the poses are not good enough for a map: {doubt}")
        if out := self._map.close():
            self.get_logger().info(f"saved {len(self._map)} keyframes as {out}")

    def _add_scan(self, message: Message) -> None:
        self._clock_of_scans.mend(message, self.get_clock().now().nanoseconds)
        if self._clock_of_scans.is_stuck:
            self.get_logger().warning(STUCK.format(self._scans.topic), once=True)
        self._waiting.append((time.monotonic(), message))

    def _drain(self, patience: float = POSE_WAIT) -> None:
        robot, topic = self._robot, self._live.poses if self._live.poses.trajectory else None
        robot.pose_topics = [topic] if topic else []
        worlds = world_frames(robot, topic, robot.base)
        frame = self._map.frame or ("map" if "map" in worlds else next(iter(worlds), robot.base))
        pose_at = partial(robot.pose, frame, topic=topic)
        while self._waiting:
            arrived, message = self._waiting[0]
            stamp = stamp_of(message)
            posed = frame != robot.base and pose_at(stamp) is not None
            # The next pose is needed to deskew, and a SLAM's `map` may show up after its `odom`.
            settled = (
                posed and pose_at(stamp + SWEEP) is not None and (frame == "map" or self._map.frame)
            )
            if not settled and time.monotonic() - arrived < patience:
                return
            self._waiting.popleft()
            try:
                if not posed:
                    raise InputError(
                        f"there is no pose of '{robot.base}' at {stamp / SECOND:.1f} s on /tf or "
                        f"{self._live.inputs[0].topic}; check base_frame, map_frame and the clocks"
                    )
                self._map.offer(
                    Reading(stamp, partial(self._scan, message, frame, topic)), pose_at, frame
                )
            except (InputError, OSError) as error:
                self.get_logger().warning(f"skipped a scan: {error}", throttle_duration_sec=5)

    def _scan(self, message: Message, frame: str, topic: PoseTopic | None) -> Scan:
        """A scan that is needed. The first few places each tell more about where the LiDAR is."""
        robot, source = self._robot, self._live.inputs[0].topic if topic else TF
        poses = path(robot, frame, topic, source, robot.base)
        require_one_path(poses)
        pose = poses.at(stamp_of(message))
        if (
            pose is not None
            and len(self._sample) < PLACES
            and all(distance(pose, other) > NEAREST for other, _ in self._sample)
        ):
            self._sample.append((pose, message))
            robot.place_lidar([each for _, each in self._sample], robot.base)
        return robot.scan(message)

    def _save(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._drain(patience=0)
        try:
            out = self._map.save()
            response.message = f"saved {len(self._map)} keyframes as {out}"
            response.success = True
        except (InputError, OSError) as error:
            response.message = str(error)
        return response

    def _report(self) -> None:
        if silence := self._scans.silence():
            self.get_logger().warning(silence, throttle_duration_sec=10)
        if doubt := self._map.doubt():
            self.get_logger().error(f"the map cannot be saved: {doubt}", throttle_duration_sec=10)
        elif len(self._map):
            self.get_logger().info(
                f"{len(self._map)} keyframes in frame '{self._map.frame}'", throttle_duration_sec=10
            )


def main(ros_args: list[str]) -> None:
    """Run until SIGINT or SIGTERM."""
    with ros(ros_args) as stop:
        node = MapBuilderNode()
        spin(node, stop.is_set)
        node.finish()
        node.destroy_node()
