"""What the localizer node publishes about its results."""

import numpy as np
from geometry_msgs.msg import PoseArray, PoseWithCovariance, PoseWithCovarianceStamped, Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image as ImageMessage
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.transforms import to_pose
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.results import Result
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.nodes import conversions

MAP_POINTS = 500_000


def fix_message(result: Result, frame: str) -> PoseWithCovarianceStamped:
    """A result that has a pose."""
    assert result.pose is not None
    assert result.covariance is not None
    pose = PoseWithCovariance(
        pose=conversions.pose(result.pose), covariance=result.covariance.ravel()
    )
    return PoseWithCovarianceStamped(header=conversions.header(result.stamp, frame), pose=pose)


class Outputs:
    """The topics under the node's name. Those for RViz are computed only while subscribed."""

    def __init__(self, node: Node) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/pose", 10)
        self._candidates = node.create_publisher(PoseArray, "~/candidates", 10)
        self._matches = node.create_publisher(PointCloud2, "~/matches", 10)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._picture = node.create_publisher(ImageMessage, "~/debug_image", 1)
        self._map = node.create_publisher(PointCloud2, "~/map", latched)
        self._shown: tuple[Map | None, str, int] = (None, "", 0)

    def publish(self, result: Result, image: Image, localizer: Localizer, frame: str) -> None:
        """Everything about one image."""
        top = conversions.header(result.stamp, frame)
        if result.pose is not None:
            self._pose.publish(fix_message(result, top.frame_id))
        rows = [(*to_pose(c.pose), c.score, c.id) for c in result.candidates]
        self._matches.publish(conversions.cloud(top, np.array(rows, conversions.MATCH)))
        poses = [conversions.pose(candidate.pose) for candidate in result.candidates]
        self._candidates.publish(PoseArray(header=top, poses=poses))
        if self._markers.get_subscription_count():
            self._markers.publish(_markers(top, result))
        if self._picture.get_subscription_count() and result.candidates:
            self._picture.publish(conversions.image(top, localizer.picture(image, result)))

    def show_map(self, stored: Map, frame: str) -> None:
        """Publish the map's cloud if it is new, or if someone new has subscribed."""
        listeners = self._map.get_subscription_count()
        if listeners and ((stored, frame) != self._shown[:2] or listeners > self._shown[2]):
            points = (
                stored.overview(MAP_POINTS).astype("<f4", order="C").view(conversions.MAP_POINT)
            )
            self._map.publish(conversions.cloud(conversions.header(0, frame), points))
        self._shown = (stored, frame, listeners)


def _markers(top: Header, result: Result) -> MarkerArray:
    """A ball for each candidate, fading with its rank. The first is green while there is a fix."""
    markers = [Marker(header=top, action=Marker.DELETEALL)]
    for rank, candidate in enumerate(result.candidates):
        red, size = float(rank > 0 or result.pose is None), 1.5 if rank == 0 else 0.8
        markers.append(
            Marker(
                header=top,
                ns="candidates",
                id=rank,
                type=Marker.SPHERE,
                pose=conversions.pose(candidate.pose),
                scale=Vector3(x=size, y=size, z=size),
                color=ColorRGBA(r=red, g=0.7, b=0.1, a=1 / (1 + 0.2 * rank)),
            )
        )
    return MarkerArray(markers=markers)
