"""Arrays as rclpy messages."""

import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import to_pose

MATCH = np.dtype(
    [*((name, "<f4") for name in ("x", "y", "z", "qx", "qy", "qz", "qw", "score")), ("id", "<u4")]
)
MAP_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])


def header(stamp: int, frame: str) -> Header:
    """From nanoseconds."""
    return Header(stamp=Time(sec=stamp // SECOND, nanosec=stamp % SECOND), frame_id=frame)


def pose(matrix: Array) -> Pose:
    """From a 4x4 transform."""
    x, y, z, qx, qy, qz, qw = to_pose(matrix).tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def transform(parent: Header, child: str, matrix: Array) -> TransformStamped:
    """From a 4x4 transform."""
    x, y, z = matrix[:3, 3].tolist()
    parts = Transform(translation=Vector3(x=x, y=y, z=z), rotation=pose(matrix).orientation)
    return TransformStamped(header=parent, child_frame_id=child, transform=parts)


def cloud(top: Header, points: Array) -> PointCloud2:
    """From a structured array of four-byte fields."""
    kinds = {"f": PointField.FLOAT32, "u": PointField.UINT32}
    fields = [
        PointField(name=name, offset=4 * i, datatype=kinds[points.dtype[name].kind], count=1)
        for i, name in enumerate(points.dtype.names or ())
    ]
    return PointCloud2(
        header=top,
        height=1,
        width=len(points),
        fields=fields,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=array.array("B", points.tobytes()),
        is_dense=True,
    )


def image(top: Header, rgb: Array) -> Image:
    """From (H, W, 3) bytes."""
    height, width = rgb.shape[:2]
    data = array.array("B", rgb.tobytes())
    return Image(header=top, height=height, width=width, encoding="rgb8", step=3 * width, data=data)
