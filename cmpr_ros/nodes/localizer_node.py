"""The localizer as a ROS 2 node."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nav_msgs.msg import Odometry
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from cmpr_ros.encoding.loading import load_model
from cmpr_ros.errors import InputError
from cmpr_ros.file_names import printable
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.reasons import BLANK
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.nodes.camera_feed import CameraFeed
from cmpr_ros.nodes.camera_topics import CameraChoice
from cmpr_ros.nodes.diagnostics import Diagnostics
from cmpr_ros.nodes.frame_queue import Frame
from cmpr_ros.nodes.hand_off import HandOff
from cmpr_ros.nodes.inputs import LiveRobot
from cmpr_ros.nodes.live_odometry import LiveOdometry
from cmpr_ros.nodes.map_to_odom import MapToOdom, global_frame
from cmpr_ros.nodes.outputs import Outputs
from cmpr_ros.nodes.priors import Priors
from cmpr_ros.nodes.running import declare, every, ros, spin
from cmpr_ros.nodes.settings import LOCALIZER
from cmpr_ros.nodes.timeline import Timeline
from cmpr_ros.recordings.robot import Robot


class LocalizerNode(Node):
    """Callbacks only store messages. One worker thread localizes the cameras' newest frames."""

    def __init__(self, **options: Any) -> None:
        super().__init__("cmpr_localizer", **options)
        self._settings, running, reading, self._serving, restart = declare(
            self, LOCALIZER, changeable=["map"]
        )
        self._model, self._base = load_model(running), reading.base_frame
        robot, with_depth = Robot(reading), self._model.manifest.method == "dxpr"
        self._choice = CameraChoice(self, reading.image_topic, robot.calibration)
        self._localizer = self._opened(self._settings.map)  # Slow, so before silence is timed.
        live = LiveRobot(self, robot, "odom", [Odometry])
        self._odometry, self._timeline = LiveOdometry(live), Timeline()
        self._feed = CameraFeed(self, self._choice, live, self._odometry, with_depth)
        self._outputs, self._diagnostics = Outputs(self), Diagnostics(self)
        self._hand_off = HandOff(self)
        self._priors = Priors(
            self,
            Prior.parse(self._settings.prior),
            restart.keep_last_fix,
            self._hand_off.is_own,
            self._frame,
        )
        live.inputs.append(self._priors.input)
        self._map_to_odom = (
            MapToOdom(self, self._odometry, self._serving.transform_tolerance)
            if self._serving.publish_tf
            else None
        )
        self.create_service(Trigger, "~/reload_map", self._reload)
        self.add_on_set_parameters_callback(self._change_map)
        every(self, 1.0, self._report)
        self._report()

    def work(self, stop: threading.Event) -> None:
        """Localize frames until told to stop."""
        while not stop.is_set():
            frame, localizer = self._feed.take(timeout=0.02), self._localizer
            if self._priors.apply(localizer):
                self._start_anew()
            if frame is None:
                continue
            try:
                self._localize(frame, localizer)
            except InputError as error:
                self._diagnostics.skipped(frame, printable(error))
                self._warn_of_skipped(frame, printable(error))
        self._priors.close()

    def _localize(self, frame: Frame, localizer: Localizer) -> None:
        log, image = self.get_logger(), self._feed.decode(frame)
        if self._timeline.admit(frame, self.get_clock().now().nanoseconds):
            log.info("time jumped back, so tracking restarts", throttle_duration_sec=5)
            self._start_anew()
        odometry, map_frame = self._odometry.at(frame.stamp), self._frame(localizer)
        result = localizer.locate(image, frame.stamp, odometry.measured)
        if self._map_to_odom:
            self._map_to_odom.offer(result, map_frame, odometry)
        self._hand_off.offer(result, map_frame, odometry.measured)
        self._outputs.publish(result, image, localizer, map_frame)
        self._diagnostics.answered(frame, result, odometry.status)
        self._priors.offer(result)
        if result.fault == BLANK:
            self._warn_of_skipped(frame, BLANK)
        elif result.fault:
            log.warning(f"{frame.camera}: {result.fault}", throttle_duration_sec=10)
        if result.of_camera:
            log.warning(
                f"no transform joins the camera to '{self._base}': poses are the camera's",
                throttle_duration_sec=30,
            )

    def _warn_of_skipped(self, frame: Frame, reason: str) -> None:
        self.get_logger().warning(
            f"skipped a frame of {frame.camera}: {reason}", throttle_duration_sec=5
        )

    def _start_anew(self) -> None:
        self._hand_off.restart()
        if self._map_to_odom:
            self._map_to_odom.forget()

    def _frame(self, localizer: Localizer | None = None) -> str:
        of_map = (localizer or self._localizer).map.manifest.world.frame
        return global_frame(self._serving, of_map, self._odometry.frame)

    def _opened(self, folder: str) -> Localizer:
        localizer = Localizer(Map(folder), self._model, self._settings.top_k, self._settings.single)
        localizer.warm_up()
        self.get_logger().info(
            f"ready: {len(localizer.map)} keyframes from {printable(localizer.map.folder)}, on "
            f"{self._model.image_graph.device}"
        )
        return localizer

    def _switch(self, folder: str) -> str:
        """Use another map. If it cannot be opened, say why and keep the old one."""
        try:
            self._localizer = self._opened(folder)
        except (InputError, OSError) as error:
            return printable(error)
        self._report()
        return ""

    def _reload(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        problem = self._switch(str(self.get_parameter("map").value))
        response.success, response.message = (
            not problem,
            problem or f"{len(self._localizer.map)} keyframes",
        )
        return response

    def _change_map(self, parameters: list[Parameter]) -> SetParametersResult:
        problem = "".join(
            self._switch(str(each.value)) for each in parameters if each.name == "map"
        )
        return SetParametersResult(successful=not problem, reason=problem)

    def _report(self) -> None:
        stored, outages = self._localizer.map, self._feed.outages()
        if lines := [outage for outage in outages.values() if outage]:
            self.get_logger().warning("\n".join(lines), throttle_duration_sec=10)
        self._diagnostics.publish(
            outages,
            image_topic=", ".join(self._choice.named),
            prior=self._priors.status,
            initialize=self._hand_off.status,
            dropped_frames=self._feed.dropped,
            device=self._model.image_graph.device,
            map=printable(stored.folder.absolute()),
            map_id=stored.manifest.identity,
            keyframes=len(stored),
            tracking=not self._settings.single,
        )
        self._outputs.show_map(stored, self._frame())


def main(ros_args: list[str]) -> None:
    """Run until SIGINT or SIGTERM."""
    with ros(ros_args) as stop, ThreadPoolExecutor(1) as pool:
        node = LocalizerNode()
        worker = pool.submit(node.work, stop)
        try:
            spin(node, lambda: stop.is_set() or worker.done())
        finally:
            stop.set()
        worker.result()
        node.destroy_node()
