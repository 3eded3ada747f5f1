"""Fields that many ROS messages share. A message may come from rclpy or from a bag."""

from typing import Any

from cmpr_ros.geometry.trajectory import SECOND

Message = Any

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")


def stamp_of(message: Message) -> int:
    """The header's time in nanoseconds."""
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)


def frame_of(message: Message) -> str:
    """The header's frame."""
    return plain_frame(message.header.frame_id)


def plain_frame(name: str) -> str:
    """A frame's name without ROS 1's leading slash."""
    return name.lstrip("/")


def pose_of(message: Message) -> list[float]:
    """[x, y, z, qx, qy, qz, qw] of a stamped transform, pose or odometry message."""
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, q.x, q.y, q.z, q.w]
