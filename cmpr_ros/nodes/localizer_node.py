"""The localizer as a ROS 2 node."""

import threading
from concurrent.futures import ThreadPoolExecutor

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from cmpr_ros.encoding.loading import load_model
from cmpr_ros.errors import InputError
from cmpr_ros.file_names import printable
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.reasons import BLANK
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.nodes.camera_feed import CameraFeed, Frame
from cmpr_ros.nodes.diagnostics import Diagnostics
from cmpr_ros.nodes.hand_off import HandOff
from cmpr_ros.nodes.outputs import Outputs
from cmpr_ros.nodes.running import declare, every, ros, spin
from cmpr_ros.nodes.settings import LOCALIZER


class LocalizerNode(Node):
    """Callbacks only store messages. One worker thread localizes the newest frame."""

    def __init__(self) -> None:
        super().__init__("cmpr_localizer")
        self._settings, running, reading, hand_off = declare(self, LOCALIZER, changeable=["map"])
        self._model, self._base = load_model(running), reading.base_frame
        self._localizer = self._opened(self._settings.map)
        self._outputs, self._hand_off = Outputs(self), HandOff(self, hand_off)
        self._diagnostics, self._stamp = Diagnostics(self), 0
        self._feed = CameraFeed(self, reading, with_depth=self._model.manifest.method == "dxpr")
        self.create_service(Trigger, "~/reload_map", self._reload)
        self.add_on_set_parameters_callback(self._change_map)
        every(self, 1.0, self._report)
        self._report()

    def work(self, stop: threading.Event) -> None:
        """Localize frames until told to stop."""
        while not stop.is_set():
            if frame := self._feed.take(timeout=0.05):
                try:
                    self._localize(frame)
                except InputError as error:
                    text = printable(error)
                    self._diagnostics.state, self._diagnostics.reason = "error", text
                    self.get_logger().warning(f"skipped a frame: {text}", throttle_duration_sec=5)

    def _localize(self, frame: Frame) -> None:
        localizer, image = self._localizer, self._feed.decode(frame)
        odom_frame, odom_from_base = self._feed.odometry(frame.stamp)
        if frame.stamp < self._stamp:
            self.get_logger().info(
                "time jumped back, so tracking restarts", throttle_duration_sec=5
            )
            self._hand_off.forget()
        self._stamp = frame.stamp
        result = localizer.locate(image, frame.stamp, odom_from_base)
        self._hand_off.offer(result, localizer.map.manifest.world.frame, odom_frame, odom_from_base)
        self._outputs.publish(result, image, localizer)
        self._diagnostics.answered(frame.arrived, result.reason, result.of_camera)
        if result.reason == BLANK:
            self.get_logger().warning(f"skipped a frame: {BLANK}", throttle_duration_sec=5)
        if result.of_camera:
            self.get_logger().warning(
                f"no transform joins the camera to '{self._base}': poses are the camera's",
                throttle_duration_sec=30,
            )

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
        self._hand_off.forget()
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
        if silence := self._feed.silence():
            self._diagnostics.state, self._diagnostics.reason = "waiting", silence
            self.get_logger().warning(silence, throttle_duration_sec=10)
        stored = self._localizer.map
        self._diagnostics.publish(
            dropped_frames=self._feed.dropped,
            device=self._model.image_graph.device,
            map=printable(stored.folder.absolute()),
            map_id=stored.manifest.identity,
            keyframes=len(stored),
            tracking=not self._settings.single,
        )
        self._outputs.show_map(stored)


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
