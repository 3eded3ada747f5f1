"""A ROS 1 or ROS 2 bag as a recording."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError, NoPosesError
from cmpr_ros.geometry.sensors import Image, Scan
from cmpr_ros.geometry.transforms import UP
from cmpr_ros.recordings.bag_files import BagFiles, all_parts
from cmpr_ros.recordings.bag_images import camera_images, in_time_order
from cmpr_ros.recordings.bag_messages import BagMessages
from cmpr_ros.recordings.base_frame import find_base
from cmpr_ros.recordings.camera_choice import CameraSource, choose_cameras
from cmpr_ros.recordings.messages import (
    ODOMETRY,
    POSES,
    TRANSFORMS,
    Message,
    frame_of,
    plain_frame,
    stamp_of,
)
from cmpr_ros.recordings.pose_check import best_sources
from cmpr_ros.recordings.pose_files import poses_of, read_pose_file
from cmpr_ros.recordings.pose_sources import TF, path, pose_sources, require_one_path
from cmpr_ros.recordings.recording import (
    SIMULATION_TOPIC,
    Poses,
    Reading,
    Recording,
    RecordingSettings,
)
from cmpr_ros.recordings.robot import PoseTopic, Robot
from cmpr_ros.recordings.topics import Topics

log = logging.getLogger(__name__)
SAMPLE = (0.1, 0.5, 0.9)
"""Where in a drive the scans are that show the LiDAR's place."""


class BagRecording(Recording):
    """Transforms and poses are read at once. Scans and images are streamed."""

    def __init__(self, path: Path, parts: list[Path], settings: RecordingSettings) -> None:
        self.path, self.name, self.settings, self._parts = path, path.name, settings, parts
        self._pose_topics: dict[str, PoseTopic] = {}

    def files(self) -> list[Path]:
        return self._parts

    def scans(self) -> Iterator[Reading[Scan]]:
        return self._scans_from(0)

    def scan_runs(self, count: int) -> list[Iterator[Reading[Scan]]]:
        count = max(min(count, self.scan_count() // 2), 1)
        return [self._scans_from(i / count) for i in range(count)]

    def cameras(self) -> list[str]:
        return list(self._cameras)

    def images(self) -> Iterator[Reading[Image]]:
        return self._images(self._cameras)

    def images_of(self, camera: str) -> Iterator[Reading[Image]]:
        return self._images([camera])

    def scan_count(self) -> int:
        return self._bag.files.counts[self._lidar_topic]

    def image_count(self) -> int:
        return sum(self._bag.files.counts[topic] for topic in self._cameras)

    def poses(self) -> Poses:
        return self._poses

    def poses_in(self, frame: str) -> Poses:
        if self.settings.poses:
            return self._poses
        return self._chosen([s for s in self._sources if s.frame == frame] or self._sources)

    def odometry(self) -> Poses | None:
        robot, topics = self._robot, self._bag.topics.of_type(ODOMETRY)
        frame = plain_frame(self.settings.odom_frame)
        if self.settings.odom_topic:
            topics = [self._bag.topics.named(self.settings.odom_topic, "--odom-topic", ODOMETRY)]
        elif robot.tree.connects(frame, robot.base) and robot.tree.moving(frame, robot.base):
            return path(robot, frame, None, TF, robot.base)
        if len(topics) != 1:
            return None
        topic = self._pose_topic(topics[0])
        if self.settings.odom_topic or robot.tree.connects(topic.child or robot.base, robot.base):
            return path(robot, topic.parent, topic, topics[0], robot.base)
        return None

    def sources(self) -> list[str]:
        files = self._bag.files
        lines = [
            f"{topic}: {files.counts[topic]} x {kind}"
            for topic, kind in sorted(files.types.items())
        ]
        return [*lines, f"frames: {', '.join(sorted(self._robot.tree.frames())) or 'none'}"]

    def sensor_source(self, camera: str | None = None) -> str:
        topic, info = camera or self._lidar_topic, camera and self._cameras[camera].info_topic
        frame = frame_of(self._bag.first(topic)[0])
        return f"{topic} in frame '{frame}'" + (f", with {info}" if info else "")

    def is_simulated(self) -> bool:
        return SIMULATION_TOPIC in self._bag.files.types

    @cached_property
    def _bag(self) -> BagMessages:
        return BagMessages(self.path, self._parts)

    @cached_property
    def _lidar_topic(self) -> str:
        return self._bag.topics.lidar(self.settings.lidar_topic)

    @cached_property
    def _cameras(self) -> dict[str, CameraSource]:
        return {each.topic: each for each in choose_cameras(self._bag, self._robot, self._up)}

    @cached_property
    def _robot(self) -> Robot:
        robot, sources = Robot(self.settings), [self._bag.files]
        if self.path.is_file() and len(parts := all_parts(self.path)) > 1:
            log.warning(
                "%s is part %d of a split bag of %d; give its folder to read them all",
                self.path.name, parts.index(self.path) + 1, len(parts),
            )  # fmt: skip
            if parts[0] != self.path:  # Only the first part is sure to hold /tf_static.
                sources.insert(0, BagFiles(parts[:1]))
        for files in sources:
            topics = Topics(files.types, "").of_type(TRANSFORMS)
            wanted = [t for t in topics if files is self._bag.files or t.endswith("tf_static")]
            for topic, arrival, message in files.recorded(wanted):
                robot.add_transforms(message, topic.endswith("tf_static"), arrival)
        return robot

    @cached_property
    def _sample(self) -> list[Message]:
        """A few clouds, or none if the bag has no one LiDAR."""
        try:
            topic = self._lidar_topic
        except InputError:
            return []
        return [
            m for at in SAMPLE for m in itertools.islice(self._bag.stream(topic, at), 1)
        ] or self._bag.first(topic)

    @cached_property
    def _base(self) -> str:
        """The frame that scans and poses are joined in."""
        robot = self._robot
        if self._sample and frame_of(self._sample[0]) not in robot.tree.rigid_body(robot.base):
            robot.pose_topics = [self._pose_topic(name) for name in self._pose_names if name != TF]
        return find_base(robot, self._sample)

    @cached_property
    def _placed(self) -> Robot:
        """The robot, once it knows where its LiDAR is."""
        self._robot.place_lidar(self._sample, self._base)
        return self._robot

    @cached_property
    def _up(self) -> Array:
        """In the frame that the camera is mounted in. The scans show it, if there are any."""
        try:
            placement = self._placed.placement if self._base == self._robot.base else None
        except InputError:  # Localizing does not need them.
            return UP
        return placement.up if placement else UP

    @cached_property
    def _pose_names(self) -> list[str]:
        if not self.settings.pose_topic:
            return [TF, *self._bag.topics.poses()]
        name = self._bag.topics.named(self.settings.pose_topic, "--pose-topic", *POSES, TRANSFORMS)
        return [TF if self._bag.files.types[name] == TRANSFORMS else name]

    @cached_property
    def _sources(self) -> list[Poses]:
        topics = {name: None if name == TF else self._pose_topic(name) for name in self._pose_names}
        try:
            return pose_sources(self._robot, self._base, topics)
        except NoPosesError as error:
            raise NoPosesError(f"{self.path}: {error}") from error

    @cached_property
    def _poses(self) -> Poses:
        if not (file := self.settings.poses):
            return self._chosen(self._sources)
        trajectory = read_pose_file(
            Path(file),
            lambda: [scan.stamp for scan in self.scans()],
            lambda matrix: matrix,
            self.settings.max_pose_gap,
        )
        return poses_of(trajectory, file, plain_frame(self.settings.map_frame) or "map")

    def _chosen(self, sources: list[Poses]) -> Poses:
        best = best_sources(self, sources) if len(sources) > 1 and self._sample else sources
        if len(tied := [poses for poses in best if poses.rank == best[0].rank]) > 1:
            if tied[0].source == TF:
                frames = ", ".join(poses.frame for poses in tied)
                raise InputError(
                    f"{self.path} has several worlds on /tf ({frames}); pick one with --map-frame"
                )
            self._bag.topics.only([poses.source for poses in tied], "pose", "--pose-topic")
        require_one_path(best[0])
        if best[0] is not sources[0]:
            log.warning(
                "%s: the scans agree better under %s than under %s, so those poses are used",
                self.name, best[0].name, sources[0].name,
            )  # fmt: skip
        return best[0]

    def _pose_topic(self, name: str) -> PoseTopic:
        if name not in self._pose_topics:
            # Where a running clock repeats a stamp, it repeats the pose too.
            stuck = self._bag.clock(name).is_stuck
            messages = (
                self._bag.stream(name)
                if stuck
                else (m for _, m in self._bag.files.messages({name}))
            )
            self._pose_topics[name] = PoseTopic(self.settings.max_pose_gap, messages)
        return self._pose_topics[name]

    def _scans_from(self, share: float) -> Iterator[Reading[Scan]]:
        for message in self._bag.stream(self._lidar_topic, share):
            yield Reading(stamp_of(message), partial(self._placed.scan, message, self._base))

    def _images(self, cameras: Iterable[str]) -> Iterator[Reading[Image]]:
        sources = [self._cameras[name] for name in cameras]
        return in_time_order(camera_images(self._bag, self._robot, s, self._up) for s in sources)
