"""What a robot's messages say about it: its mounts and its path. Bags and nodes both feed this."""

import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.frames import FrameTree
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image, Scan
from cmpr_ros.geometry.trajectory import Trajectory
from cmpr_ros.geometry.transforms import UP, invert, rigid
from cmpr_ros.recordings.calibration import Calibration, read_calibration
from cmpr_ros.recordings.cloud_messages import decode_cloud
from cmpr_ros.recordings.image_messages import decode_depth, decode_image
from cmpr_ros.recordings.messages import Message, frame_of, plain_frame, pose_of, stamp_of
from cmpr_ros.recordings.optics import Optics, as_published, optics_of
from cmpr_ros.recordings.placement import Placement, find_placement
from cmpr_ros.recordings.recording import RecordingSettings

log = logging.getLogger(__name__)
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
        self.placement: Placement | None = None
        """Found from the first scan, unless `place_lidar` has been given more."""
        self.pose_topics: list[PoseTopic] = []
        """These join a cloud in a world frame to the robot, where /tf does not."""
        self._said: set[str] = set()

    def add_transforms(self, message: Message, static: bool, arrival: int = 0) -> None:
        """Take a TFMessage. A moving transform that is stamped zero is as old as its arrival."""
        for each in message.transforms:
            stamp = None if static else stamp_of(each) or arrival
            self.tree.add(frame_of(each), plain_frame(each.child_frame_id), pose_of(each), stamp)

    def mount(self, frame: str, stamp: int, base: str = "") -> Array | None:
        """base_from_frame, or None if no transforms join the two."""
        return self.tree.lookup(base or self.base, frame, stamp, hold=True)

    def origins(self, base: str) -> list[Array]:
        """Where on the robot its fixed frames are, each place once."""
        mounts = (self.mount(frame, 0, base) for frame in self.tree.rigid_body(base))
        return list(np.unique([m[:3, 3].round(2) for m in mounts if m is not None], axis=0))

    def stated_scan(self, message: Message, base: str) -> Scan | None:
        """A PointCloud2 in its own frame, or None if that cannot be joined to the robot."""
        frame, stamp = frame_of(message), stamp_of(message)
        if (mount := self.calibration.base_from_lidar) is None:
            mount = self.mount(frame, stamp, base)
        for topic in self.pose_topics:
            if mount is None and (pose := self.pose(frame, stamp, topic, base)) is not None:
                mount = invert(pose)
        return None if mount is None else decode_cloud(message, mount)

    def place_lidar(self, messages: Sequence[Message], base: str) -> None:
        """Find where some PointCloud2 were seen from, and which way is up."""
        scans = [scan for message in messages if (scan := self.stated_scan(message, base))]
        is_fixed = all(self._is_fixed(frame_of(message), base) for message in messages)
        self.placement = find_placement(scans, self.origins(base), is_fixed)
        if self.placement and not self.placement.is_stated:
            self._say(
                logging.INFO, "the clouds in '%s' are seen from %.1f, %.1f, %.1f m in '%s'",
                frame_of(messages[0]), *self.placement.position, base,
            )  # fmt: skip
        if self.placement and self.placement.up is not UP:
            self._say(logging.INFO, "up is %.2f, %.2f, %.2f in '%s'", *self.placement.up, base)

    def scan(self, message: Message, base: str = "") -> Scan:
        """A PointCloud2 around its LiDAR, with its mount."""
        base, frame = base or self.base, frame_of(message)
        if (scan := self.stated_scan(message, base)) is None:
            raise InputError(
                f"no transform joins the LiDAR's frame '{frame}' to '{base}'; record "
                "/tf_static, give base_from_lidar in a calibration file, or, if the poses are "
                f"the LiDAR's own, set the base frame to '{frame}'"
            )
        if self.placement is None:
            self.place_lidar([message], base)
        is_fixed = self._is_fixed(frame, base)
        return self.placement.applied_to(scan, is_fixed) if self.placement else scan

    def image(
        self,
        message: Message,
        info: Message | None,
        topic: str,
        depth: Message | None = None,
        calibration: Calibration | None = None,
    ) -> Image:
        """An image with its lens, and its mount where that is known.

        One of several cameras is given its own part of the `calibration`.
        """
        calibration = calibration or self.calibration
        frame, stamp = frame_of(message) or (frame_of(info) if info else ""), stamp_of(message)
        pixels = decode_image(message)
        lens, centre = self._lens(calibration.optics(topic), info, topic, pixels)
        if (mount := calibration.base_from_camera) is None:
            mount = self.mount(frame, stamp)
            if (
                mount is not None
                and centre.any()
                and not self._is_right_frame(frame, centre, stamp)
            ):
                mount = mount @ rigid(translation=centre)
        return Image(pixels, Camera(lens, mount, name=topic), depth and decode_depth(depth))

    def pose(
        self, frame: str, stamp: int, topic: PoseTopic | None = None, base: str = ""
    ) -> Array | None:
        """frame_from_base at a time, from a pose topic or else from /tf."""
        base = base or self.base
        if topic is None:
            ways = self.tree.moving(frame, base) if self.tree.connects(frame, base) else {}
            moves = any(part.has_moved for part in ways.values())
            return self.tree.lookup(frame, base, stamp, hold=moves)
        steps = (
            self.tree.lookup(frame, topic.parent, stamp, hold=True),
            topic.trajectory.at(stamp),
            self.mount(base, stamp, topic.child or base),
        )
        if steps[0] is None or steps[1] is None or steps[2] is None:
            return None
        return steps[0] @ steps[1] @ steps[2]

    def _say(self, level: int, form: str, *values: object) -> None:
        if (line := form % values) not in self._said:
            self._said.add(line)
            log.log(level, line)

    def _is_fixed(self, frame: str, base: str) -> bool:
        return self.calibration.base_from_lidar is not None or frame in self.tree.rigid_body(base)

    def _lens(
        self, given: Optics | None, info: Message | None, topic: str, pixels: Array
    ) -> tuple[Lens, Array]:
        if given:
            optics = given.sized(pixels.shape[1], pixels.shape[0])
        elif info is not None:
            optics = optics_of(info)
        else:
            raise InputError(f"{topic} has no CameraInfo; publish one, or give a calibration file")
        rectified = self.settings.rectification == "rectified"
        if self.settings.rectification == "auto":
            # A file without a projection matrix describes the images as they are.
            rectified = bool(re.search(r"(?<![a-z])rect", topic) and (optics.p.any() or not given))
            if not rectified and (rectified := optics.only_fits_rectified()):
                self._say(
                    logging.WARNING,
                    "the raw lens of %s is that of a larger image, so its images are taken as "
                    "rectified; if they are not, give --rectification raw", topic,
                )  # fmt: skip
        lens, centre = optics.lens(rectified)
        return lens if given else as_published(lens, info), centre

    def _is_right_frame(self, frame: str, centre: Array, stamp: int) -> bool:
        """Whether a stereo pair's right image is stamped with its own frame, and not the left's."""
        others = (self.mount(other, stamp, frame) for other in self.tree.rigid_body(frame))
        return "right" in frame.lower() or any(
            np.allclose(left[:3, :3], np.eye(3), atol=0.05)
            and np.linalg.norm(left[:3, 3] + centre) < 0.2 * np.linalg.norm(centre)
            for left in others
            if left is not None
        )
