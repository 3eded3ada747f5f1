"""Handing the pose to Nav2 or Autoware."""

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.results import Result
from cmpr_ros.nodes import conversions
from cmpr_ros.nodes.outputs import fix_message
from cmpr_ros.nodes.settings import HandOffSettings


class HandOff:
    """`initialpose` on request, and the map-to-odom transform."""

    def __init__(self, node: Node, settings: HandOffSettings) -> None:
        self._settings, self._log, self._wanted = settings, node.get_logger(), False
        self._initial = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 10) if settings.publish_tf else None
        self._map_from_odom: Array | None = None
        node.create_service(Trigger, "~/initialize", self._request)

    def forget(self) -> None:
        """Stop repeating the transform, which belongs to another map or another run."""
        self._map_from_odom = None

    def offer(
        self, result: Result, frame: str, odom_frame: str, odom_from_base: Array | None
    ) -> None:
        """Take each result. A camera's pose is never passed off as the robot's."""
        is_fix = result.pose is not None and not result.of_camera
        if is_fix and self._wanted:
            self._wanted = False
            self._initial.publish(fix_message(result, frame))
            self._log.info(f"published a fix on {self._initial.topic_name}")
        if self._tf is None:
            return
        if is_fix and odom_from_base is not None:
            self._map_from_odom = result.pose @ invert(odom_from_base)
        elif is_fix:
            self._log.warning(
                "publish_tf needs odometry at each image's time", throttle_duration_sec=10
            )
        if self._map_from_odom is not None and odom_frame != frame:
            top = conversions.header(
                result.stamp + round(self._settings.transform_tolerance * SECOND), frame
            )
            self._tf.publish(
                TFMessage(transforms=[conversions.transform(top, odom_frame, self._map_from_odom)])
            )

    def _request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._wanted = response.success = True
        response.message = f"the next fix goes to {self._initial.topic_name}"
        return response
