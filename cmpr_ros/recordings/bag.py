"""A ROS 1 or ROS 2 bag as a recording."""

import logging
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

from cmpr_ros.errors import InputError, NoPosesError
from cmpr_ros.recordings.bag_files import BagFiles, all_parts
from cmpr_ros.recordings.messages import (
    IMAGE,
    ODOMETRY,
    POSES,
    TRANSFORMS,
    Message,
    frame_of,
    plain_frame,
    stamp_of,
)
from cmpr_ros.recordings.pose_files import poses_of, read_pose_file
from cmpr_ros.recordings.recording import (
    POSE_REMEDY,
    SIMULATION_TOPIC,
    Image,
    Poses,
    Reading,
    Recording,
    RecordingSettings,
    Scan,
)
from cmpr_ros.recordings.robot import DEPTH_SLACK, PoseTopic, Robot
from cmpr_ros.recordings.topics import Topics

log = logging.getLogger(__name__)


class BagRecording(Recording):
    """Transforms and poses are read at once. Scans and images are streamed."""

    def __init__(self, path: Path, parts: list[Path], settings: RecordingSettings) -> None:
        self.path, self.name, self.settings, self._parts = path, path.name, settings, parts

    def files(self) -> list[Path]:
        return self._parts

    def scans(self) -> Iterator[Reading[Scan]]:
        for message in self._messages(self._lidar_topic):
            yield Reading(stamp_of(message), partial(self._robot.scan, message, self._base))

    def images(self) -> Iterator[Reading[Image]]:
        topic, info_topic, info = self._image_topic, self._info_topic, None
        if info_topic:
            info = next(self._messages(info_topic))
        depth_at = self._depth_finder()
        for source, message in self._files.messages({topic, info_topic}):
            if source == topic:
                depth = depth_at(stamp_of(message))
                yield Reading(
                    stamp_of(message), partial(self._robot.image, message, info, topic, depth)
                )
            else:
                info = message

    def scan_count(self) -> int:
        return self._files.counts[self._lidar_topic]

    def image_count(self) -> int:
        return self._files.counts[self._image_topic]

    def poses(self) -> Poses:
        return self._poses

    def odometry(self) -> Poses | None:
        topics = self._topics.of_type(ODOMETRY)
        if self.settings.odom_topic:
            topics = [self._topics.named(self.settings.odom_topic, "--odom-topic", ODOMETRY)]
        elif (frame := plain_frame(self.settings.odom_frame)) in self._robot.tree.ancestry(
            self._robot.base
        )[1:]:
            return self._path(frame, None, "/tf", self._robot.base)
        if len(topics) != 1:
            return None
        topic = self._pose_topic(topics[0])
        return self._path(topic.parent, topic, topics[0], self._robot.base)

    def sources(self) -> list[str]:
        files = self._files
        lines = [
            f"{topic}: {files.counts[topic]} x {kind}"
            for topic, kind in sorted(files.types.items())
        ]
        return [*lines, f"frames: {', '.join(sorted(self._robot.tree.frames())) or 'none'}"]

    def sensor_source(self, camera: bool) -> str:
        topic = self._image_topic if camera else self._lidar_topic
        info = f", with {self._info_topic}" if camera and self._info_topic else ""
        return f"{topic} in frame '{frame_of(next(self._messages(topic)))}'{info}"

    def is_simulated(self) -> bool:
        return SIMULATION_TOPIC in self._files.types

    @cached_property
    def _files(self) -> BagFiles:
        return BagFiles(self._parts)

    @cached_property
    def _topics(self) -> Topics:
        return Topics(self._files.types, str(self.path))

    @cached_property
    def _lidar_topic(self) -> str:
        return self._topics.lidar(self.settings.lidar_topic)

    @cached_property
    def _image_topic(self) -> str:
        return self._topics.camera(self.settings.image_topic)

    @cached_property
    def _info_topic(self) -> str:
        if self._robot.calibration.lens:
            return ""
        return self._topics.camera_info(self.settings.camera_info_topic, self._image_topic)

    @cached_property
    def _robot(self) -> Robot:
        robot, sources = Robot(self.settings), [self._files]
        if self.path.is_file() and len(parts := all_parts(self.path)) > 1:
            log.warning(
                "%s is part %d of a split bag of %d; give its folder to read them all",
                self.path.name, parts.index(self.path) + 1, len(parts),
            )  # fmt: skip
            if parts[0] != self.path:  # Only the first part is sure to hold /tf_static.
                sources.insert(0, BagFiles(parts[:1]))
        for files in sources:
            topics = Topics(files.types, "").of_type(TRANSFORMS)
            wanted = [t for t in topics if files is self._files or t.endswith("tf_static")]
            for topic, message in files.messages(wanted):
                robot.add_transforms(message, static=topic.endswith("tf_static"))
        return robot

    @cached_property
    def _base(self) -> str:
        """The frame that scans and poses are joined in.

        A bag that never mentions the default base frame does with the body that holds the LiDAR.
        """
        robot = self._robot
        stated = self.settings.base_frame != RecordingSettings.base_frame
        if (
            stated
            or robot.base in robot.tree.frames()
            or robot.calibration.base_from_lidar is not None
        ):
            return robot.base
        try:
            frame = frame_of(next(self._messages(self._lidar_topic)))
        except InputError:
            return robot.base
        body = robot.tree.rigid_root(frame)
        children = {
            plain_frame(next(self._messages(t)).child_frame_id)
            for t in self._topics.of_type(ODOMETRY)
        }
        if robot.base in children:
            return robot.base
        moves = robot.tree.ancestry(body)[1:] or any(robot.tree.connects(body, c) for c in children)
        return body if moves or self.settings.poses or not self._topics.poses() else robot.base

    @cached_property
    def _poses(self) -> Poses:
        settings, robot, base = self.settings, self._robot, self._base
        if settings.poses:
            trajectory = read_pose_file(
                Path(settings.poses),
                lambda: [scan.stamp for scan in self.scans()],
                lambda matrix: matrix,
                settings.max_pose_gap,
            )
            return poses_of(trajectory, settings.poses, plain_frame(settings.map_frame) or "map")
        if (source := self._pose_source()) == "/tf":
            return self._path(robot.world_frame(base), None, source, base)
        topic = self._pose_topic(source)
        return self._path(robot.world_frame(topic.parent), topic, source, base)

    def _pose_source(self) -> str:
        if self.settings.pose_topic:
            name = self._topics.named(self.settings.pose_topic, "--pose-topic", *POSES, TRANSFORMS)
            return "/tf" if self._files.types[name] == TRANSFORMS else name
        tree, choices = self._robot.tree, self._topics.poses()
        above = tree.ancestry(self._base)[1:]
        if above and tree.moving(above[-1], self._base):
            repeats_tf = len(choices) == 1 and frame_of(next(self._messages(choices[0]))) in above
            choices = ["/tf"] if repeats_tf else ["/tf", *choices]
        if not choices:
            raise NoPosesError(
                f"{self.path} has no poses of '{self._base}' on /tf or a topic; {POSE_REMEDY}"
            )
        return self._topics.only(choices, "pose", "--pose-topic")

    def _pose_topic(self, name: str) -> PoseTopic:
        return PoseTopic(self.settings.max_pose_gap, self._messages(name))

    def _path(self, frame: str, topic: PoseTopic | None, source: str, base: str) -> Poses:
        tree = self._robot.tree
        links = [(frame, topic.parent), (topic.child or base, base)] if topic else [(frame, base)]
        for upper, lower in links:
            if not tree.connects(upper, lower):
                raise NoPosesError(
                    f"{self.path}: the poses on {source} need a transform between '{upper}' and "
                    f"'{lower}'; check --base-frame and --map-frame, or record /tf_static"
                )
        parts = [topic.trajectory] if topic else tree.moving(frame, base)
        if not parts or not all(parts):
            raise NoPosesError(
                f"{self.path}: {source} holds no valid pose of '{base}'; {POSE_REMEDY}"
            )
        first, last = max(p.stamps[0] for p in parts), min(p.stamps[-1] for p in parts)
        at = partial(self._robot.pose, frame, topic=topic, base=base)
        return Poses(at, first, last, frame or "map", source)

    def _messages(self, topic: str) -> Iterator[Message]:
        return (message for _, message in self._files.messages({topic}))

    def _depth_finder(self) -> Callable[[int], Message | None]:
        """Gives the depth image of each stamp, when asked in order."""
        if not self.settings.depth_topic:
            return lambda stamp: None
        depths = self._messages(
            self._topics.named(self.settings.depth_topic, "--depth-topic", IMAGE)
        )
        depth = next(depths, None)

        def find(stamp: int) -> Message | None:
            nonlocal depth
            while depth and stamp_of(depth) < stamp - DEPTH_SLACK:
                depth = next(depths, None)
            return depth if depth and stamp_of(depth) <= stamp + DEPTH_SLACK else None

        return find
