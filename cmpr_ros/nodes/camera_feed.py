"""The cameras' frames, handed from the executor to the worker thread."""

import time

from rclpy.node import Node

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.nodes.camera_topics import CameraChoice
from cmpr_ros.nodes.frame_queue import LONGEST_WAIT, Frame, FrameQueue
from cmpr_ros.nodes.inputs import LiveRobot
from cmpr_ros.nodes.live_camera import LiveCamera
from cmpr_ros.nodes.live_odometry import LiveOdometry
from cmpr_ros.nodes.running import every
from cmpr_ros.recordings.messages import Message, frame_of, stamp_of

MOUNT_WAIT = 3.0
"""Seconds after the first image in which /tf_static may still come, before it is done without."""
DEPTH_WAIT = 0.03
"""Seconds that an image waits for its depth image."""


class CameraFeed:
    """Holds each frame back until its lens, mount, depth and odometry have arrived, or will not."""

    def __init__(
        self,
        node: Node,
        choice: CameraChoice,
        live: LiveRobot,
        odometry: LiveOdometry,
        with_depth: bool,
    ) -> None:
        self._node, self._live, self._robot = node, live, live.robot
        self._choice, self._odometry, self._with_depth = choice, odometry, with_depth
        self._cameras: dict[str, LiveCamera] = {}
        self._queue = FrameQueue(self._is_ready)
        self._choose()
        every(node, 0.2, self._choose)

    @property
    def dropped(self) -> int:
        """How many frames were replaced by a newer one."""
        return self._queue.dropped

    def take(self, timeout: float) -> Frame | None:
        """The next frame to localize."""
        with self._live.lock:
            return self._live.lock.wait_for(self._queue.take, timeout)

    def decode(self, frame: Frame) -> Image:
        """The pixels with their camera."""
        with self._live.lock:
            if (camera := self._cameras.get(frame.camera)) is None:
                raise InputError(f"{frame.camera} is no longer in use")
            # Without a mount, poses are a camera's own, and cannot be joined with another's.
            needs_mount = camera.topics.is_found or len(self._cameras) > 1
            if needs_mount and not self._is_mounted(camera, frame):
                raise InputError(
                    f"no transform fixes the frame '{_optical_frame(camera, frame)}' to "
                    f"'{self._robot.base}'; publish its mount, or choose cameras with image_topic"
                )
            depth, calibration = camera.depth_at(frame.stamp), camera.topics.calibration
            return self._robot.image(frame.message, camera.info, camera.name, depth, calibration)

    def outages(self) -> dict[str, str]:
        """For each camera, why it gives no frames, or nothing."""
        return {name: camera.outage() for name, camera in sorted(self._cameras.items())}

    def _choose(self) -> None:
        chosen = self._choice.cameras()
        if chosen.keys() == self._cameras.keys():
            return
        with self._live.lock:
            for name in self._cameras.keys() - chosen.keys():
                self._queue.remove(name)
                for each in self._cameras.pop(name).inputs:
                    self._live.inputs.remove(each)
                    each.close()
            for name in chosen.keys() - self._cameras.keys():
                self._cameras[name] = camera = LiveCamera(
                    self._node, chosen[name], self._with_depth, self._add, self._live.notify
                )
                self._live.inputs += camera.inputs
        if any(each.is_found for each in chosen.values()):
            self._node.get_logger().info(f"found the cameras {', '.join(sorted(chosen))}")

    def _add(self, camera: LiveCamera, message: Message) -> None:
        with self._live.lock:
            if camera.name in self._cameras:
                stamp = stamp_of(message)
                has_odometry = self._odometry.at(stamp).odom_from_base is not None
                self._queue.add(Frame(camera.name, stamp, time.monotonic(), message, has_odometry))
                self._live.notify()

    def _is_ready(self, frame: Frame) -> bool:
        camera, now = self._cameras[frame.camera], time.monotonic()
        waited, running = now - frame.arrived, now - (camera.first_arrival or now)
        awaits_odometry = not frame.has_odometry and (
            (waited < LONGEST_WAIT and self._odometry.is_due(frame.stamp))
            or (running < LONGEST_WAIT and self._odometry.is_starting())
        )
        return (
            camera.has_lens
            and not awaits_odometry
            and not (waited < DEPTH_WAIT and camera.lacks_depth(frame.stamp))
            and (running > MOUNT_WAIT or self._is_mounted(camera, frame))
        )

    def _is_mounted(self, camera: LiveCamera, frame: Frame) -> bool:
        if camera.topics.calibration.base_from_camera is not None:
            return True
        tree, base, optical = self._robot.tree, self._robot.base, _optical_frame(camera, frame)
        if self._robot.mount(optical, frame.stamp) is None:
            return False
        if not camera.topics.is_found or tree.is_above(base, optical):
            return True
        # Transforms also lead through the world, to a camera on a wall or on another robot.
        passed = {name for link in tree.reach(base)[optical] for name in link}
        moves = any(part.has_moved for part in tree.moving(base, optical).values())
        return not moves and self._odometry.frame not in passed


def _optical_frame(camera: LiveCamera, frame: Frame) -> str:
    return frame_of(frame.message) or (frame_of(camera.info) if camera.info else "")
