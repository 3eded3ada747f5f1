"""What a robot's messages say about it: its mounts and its path. Bags and nodes both feed this."""

import re
from collections.abc import Iterable

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.frames import FrameTree
from cmpr_ros.geometry.trajectory import Trajectory
from cmpr_ros.geometry.transforms import rigid
from cmpr_ros.recordings.calibration import read_calibration
from cmpr_ros.recordings.cloud_messages import decode_cloud
from cmpr_ros.recordings.image_messages import decode_depth, decode_image, decode_lens
from cmpr_ros.recordings.messages import Message, frame_of, plain_frame, pose_of, stamp_of
from cmpr_ros.recordings.recording import Camera, Image, RecordingSettings, Scan

DEPTH_SLACK = 20_000_000
"""Nanoseconds by which a depth image's stamp may differ from its colour image's."""


class PoseTopic:
    """The poses on one topic, with the frames that they join."""

    def __init__(self, max_gap: float, messages: Iterable[Message] = ()) -> None:
        self.trajectory = Trajectory(max_gap=max_gap)
        self.parent = self.child = ""
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        """Take an Odometry, PoseStamped or PoseWithCovarianceStamped."""
        self.parent = frame_of(message)
        self.child = plain_frame(getattr(message, "child_frame_id", ""))
        self.trajectory.add(stamp_of(message), pose_of(message))


class Robot:
    """Turns sensor messages into scans and images, with the transforms known so far."""

    def __init__(self, settings: RecordingSettings) -> None:
        self.settings = settings
        self.base = plain_frame(settings.base_frame)
        self.tree = FrameTree(settings.max_pose_gap)
        self.calibration = read_calibration(settings.calibration)

    def add_transforms(self, message: Message, static: bool) -> None:
        """Take a TFMessage."""
        for each in message.transforms:
            child, stamp = plain_frame(each.child_frame_id), None if static else stamp_of(each)
            self.tree.add(frame_of(each), child, pose_of(each), stamp)

    def mount(self, frame: str, stamp: int, base: str = "") -> Array | None:
        """base_from_frame, or None if no transforms join the two."""
        return self.tree.lookup(base or self.base, frame, stamp, hold=True)

    def scan(self, message: Message, base: str = "") -> Scan:
        """A PointCloud2 with its mount."""
        mount, frame = self.calibration.base_from_lidar, frame_of(message)
        if mount is None and (mount := self.mount(frame, stamp_of(message), base)) is None:
            raise InputError(
                f"no transform joins the LiDAR's frame '{frame}' to '{base or self.base}'; record "
                "/tf_static, give base_from_lidar in a calibration file, or, if the poses are "
                f"the LiDAR's own, set the base frame to '{frame}'"
            )
        return decode_cloud(message, mount)

    def image(
        self, message: Message, info: Message | None, topic: str, depth: Message | None = None
    ) -> Image:
        """An image with its lens, and its mount where that is known."""
        mount = self.mount(frame_of(message) or (frame_of(info) if info else ""), stamp_of(message))
        lens, centre = self.calibration.lens, np.zeros(3)
        if lens is None:
            if info is None:
                raise InputError(
                    f"{topic} has no CameraInfo; publish one, or give a calibration file"
                )
            state = self.settings.rectification
            rectified = (
                re.search(r"(?<![a-z])rect", topic) if state == "auto" else state == "rectified"
            )
            lens, centre = decode_lens(info, bool(rectified))
        camera = Camera(lens, None if mount is None else mount @ rigid(translation=centre))
        pixels = decode_image(message)
        return Image(pixels, self.calibration.applied_to(camera), depth and decode_depth(depth))

    def pose(
        self, frame: str, stamp: int, topic: PoseTopic | None = None, base: str = ""
    ) -> Array | None:
        """frame_from_base at a time, from a pose topic or else from /tf."""
        base = base or self.base
        if topic is None:
            return self.tree.lookup(frame, base, stamp)
        steps = (
            self.tree.lookup(frame, topic.parent, stamp, hold=True),
            topic.trajectory.at(stamp),
            self.mount(base, stamp, topic.child or base),
        )
        if steps[0] is None or steps[1] is None or steps[2] is None:
            return None
        return steps[0] @ steps[1] @ steps[2]

    def world_frame(self, frame: str) -> str:
        """The frame that a map is built in, given any frame below it."""
        ancestry = self.tree.ancestry(frame)
        return plain_frame(self.settings.map_frame) or (
            "map" if "map" in ancestry else ancestry[-1]
        )
