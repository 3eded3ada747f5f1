"""A recording as standard ROS 2 messages, for writing a bag or playing to a node."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.sensors import Image, Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import to_pose
from cmpr_ros.parallel import cores, in_threads
from cmpr_ros.recordings.bag_files import typestore
from cmpr_ros.recordings.messages import CAMERA_INFO, CLOUD, IMAGE, ODOMETRY, TRANSFORMS, Message
from cmpr_ros.recordings.recording import Poses, Reading, T

CAMERA_FRAME, LIDAR_FRAME = "camera_optical", "lidar"


@dataclass(frozen=True)
class Outgoing:
    """One message and where it goes."""

    stamp: int
    topic: str
    message: Message

    def serialized(self) -> bytes:
        """The message as CDR."""
        return bytes(typestore().serialize_cdr(self.message, self.message.__msgtype__))


def build(kind: str, *values: Any, **fields: Any) -> Message:
    """A standard message."""
    return typestore().types[kind](*values, **fields)


def header(stamp: int, frame: str) -> Message:
    """A std_msgs/Header."""
    time = build("builtin_interfaces/msg/Time", *divmod(stamp, SECOND))
    return build("std_msgs/msg/Header", time, frame)


def transform_message(stamp: int, parent: str, children: dict[str, Array]) -> Message:
    """A TFMessage of some frames in one parent."""
    transforms = []
    for child, matrix in children.items():
        transform = build("geometry_msgs/msg/Transform", *_parts(matrix, "Vector3"))
        stamped = "geometry_msgs/msg/TransformStamped"
        transforms.append(build(stamped, header(stamp, parent), child, transform))
    return build(TRANSFORMS, transforms)


def odometry_message(stamp: int, parent: str, child: str, matrix: Array) -> Message:
    """An Odometry with a pose and no twist."""
    pose = build("geometry_msgs/msg/Pose", *_parts(matrix, "Point"))
    still = build("geometry_msgs/msg/Vector3", 0.0, 0.0, 0.0)
    twist = build("geometry_msgs/msg/Twist", still, still)
    return build(
        ODOMETRY,
        header(stamp, parent),
        child,
        build("geometry_msgs/msg/PoseWithCovariance", pose, np.zeros(36)),
        build("geometry_msgs/msg/TwistWithCovariance", twist, np.zeros(36)),
    )


def image_message(
    stamp: int, pixels: Array, encoding: str = "rgb8", frame: str = CAMERA_FRAME
) -> Message:
    """A raw Image."""
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    height, width = pixels.shape[:2]
    return build(IMAGE, header(stamp, frame), height, width, encoding, 0, len(data) // height, data)


def info_message(stamp: int, image: Image, frame: str = CAMERA_FRAME) -> Message:
    """The CameraInfo of an image."""
    lens = image.camera.lens
    k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return build(
        CAMERA_INFO,
        header(stamp, frame),
        height=lens.height,
        width=lens.width,
        distortion_model=lens.model,
        d=np.array(lens.distortion or [0] * 5, float),
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([k, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=build("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
    )


def cloud_message(stamp: int, scan: Scan) -> Message:
    """A PointCloud2 of float32 fields."""
    offered = {
        **dict(zip("xyz", scan.xyz.T, strict=True)),
        "intensity": scan.intensity,
        "time": scan.times,
    }
    columns = {name: values for name, values in offered.items() if values is not None}
    fields = [
        build("sensor_msgs/msg/PointField", name, 4 * i, 7, 1) for i, name in enumerate(columns)
    ]
    data = np.column_stack(list(columns.values())).astype("<f4", order="C").view(np.uint8).ravel()
    count, step = len(scan.xyz), 4 * len(columns)
    return build(
        CLOUD, header(stamp, LIDAR_FRAME), 1, count, fields, False, step, len(data), data, False
    )


def outgoing(
    images: Iterable[Reading[Image]] = (),
    scans: Iterable[Reading[Scan]] = (),
    poses: Poses | None = None,
    odometry: Poses | None = None,
    base: str = "base_link",
    cameras: Sequence[str] = (),
) -> Iterator[Outgoing]:
    """Sensor data in time order, each after the transforms and poses that go with it.

    Several `cameras` each get a namespace, by their place in that list. Without the list, they
    are those of the first second, in the order of their names.
    """
    images = iter(images)
    start = [] if cameras else _first_second(images)
    names = list(cameras) or sorted({reading.camera for reading in start})
    mounts: dict[str, Array] = {}
    posed_at = None
    readings: Iterable[Reading[Image] | Reading[Scan]] = heapq.merge(
        scans, itertools.chain(start, images), key=lambda r: r.stamp
    )
    for reading in readings:
        stamp, data = reading.stamp, reading.load()
        if isinstance(data, Scan):
            frame, mount = LIDAR_FRAME, data.base_from_lidar
        else:
            if reading.camera not in names:
                names.append(reading.camera)
            prefix = camera_prefix(names.index(reading.camera), len(names))
            frame, mount = camera_frame(prefix), data.camera.base_from_camera  # type: ignore[assignment]
        if mount is not None and not (frame in mounts and np.allclose(mounts[frame], mount)):
            mounts[frame] = mount
            yield Outgoing(stamp, "tf_static", transform_message(stamp, base, mounts))
        if stamp != posed_at:
            posed_at = stamp
            if poses and (pose := poses.at(stamp)) is not None:
                yield Outgoing(stamp, "tf", transform_message(stamp, poses.frame, {base: pose}))
            if odometry and (pose := odometry.at(stamp)) is not None:
                yield Outgoing(stamp, "odom", odometry_message(stamp, odometry.frame, base, pose))
        if isinstance(data, Scan):
            yield Outgoing(stamp, "points", cloud_message(stamp, data))
            continue
        yield Outgoing(stamp, f"{prefix}camera_info", info_message(stamp, data, frame))
        if data.depth is not None:
            depth = image_message(stamp, data.depth, "32FC1", frame)
            yield Outgoing(stamp, f"{prefix}depth", depth)
        yield Outgoing(stamp, f"{prefix}image", image_message(stamp, data.pixels, frame=frame))


def camera_prefix(number: int, count: int) -> str:
    """What comes before 'image' and 'camera_info' in the topics of one of `count` cameras."""
    return f"camera_{number}/" if count > 1 else ""


def camera_frame(prefix: str) -> str:
    """The optical frame of the camera whose topics have a prefix."""
    return prefix.replace("/", "_optical") or CAMERA_FRAME


def loaded_ahead(readings: Iterator[Reading[T]]) -> Iterator[Reading[T]]:
    """The same readings, loaded on all cores before they are asked for."""

    def loaded(reading: Reading[T]) -> Reading[T]:
        data = reading.load()
        return replace(reading, load=lambda: data)

    return in_threads(loaded, readings, cores())


def _first_second(images: Iterator[Reading[Image]]) -> list[Reading[Image]]:
    taken = []
    for reading in images:
        taken.append(reading)
        if abs(reading.stamp - taken[0].stamp) >= SECOND:
            break
    return taken


def _parts(matrix: Array, position_type: str) -> tuple[Message, Message]:
    pose = to_pose(matrix).tolist()
    position = build(f"geometry_msgs/msg/{position_type}", *pose[:3])
    return position, build("geometry_msgs/msg/Quaternion", *pose[3:])
