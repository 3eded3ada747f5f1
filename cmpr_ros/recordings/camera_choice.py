"""Which of a bag's image topics are its cameras."""

import itertools
import logging
import os
import re
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.recordings.bag_messages import BagMessages
from cmpr_ros.recordings.calibration import Calibration
from cmpr_ros.recordings.image_messages import DEPTH_ENCODINGS
from cmpr_ros.recordings.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, frame_of
from cmpr_ros.recordings.optics import optics_of
from cmpr_ros.recordings.robot import Robot
from cmpr_ros.recordings.video import VideoDecoder
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.image_view import ImageViewer

log = logging.getLogger(__name__)
DERIVED = re.compile(
    "depth|disparity|confidence|mask|segment|semantic|label|debug|overlay|annotat|detect|visuali"
    "|viz|(range|signal|reflec|nearir)_image"
)
"""In the name of a picture that was computed, or that a LiDAR drew."""
USUAL = re.compile(r"/image(_raw|_rect|_color|_mono)*(/compressed)?$")


@dataclass(frozen=True)
class CameraSource:
    """An image topic, and where its lens comes from."""

    topic: str
    info_topic: str
    """Empty if the calibration has the lens."""
    calibration: Calibration


def choose_cameras(bag: BagMessages, robot: Robot, up: Array) -> list[CameraSource]:
    """The cameras that the settings name, or else all that can be used. Each comes once."""
    return _Choice(bag, robot, up).cameras()


class _Choice:
    def __init__(self, bag: BagMessages, robot: Robot, up: Array) -> None:
        self._bag, self._robot, self._settings, self._up = bag, robot, robot.settings, up
        self._images = bag.topics.of_type(IMAGE, COMPRESSED_IMAGE)
        self._infos = {topic: self._nearest_infos(topic) for topic in self._images}

    def cameras(self) -> list[CameraSource]:
        bag, given = self._bag, self._robot.calibration
        named = [
            bag.topics.named(name, "--image-topic", IMAGE, COMPRESSED_IMAGE)
            for name in self._settings.image_topic
        ]
        topics = named or [t for t in self._images if not self._is_derived(t)] or self._images
        groups: dict[tuple[str, float], list[str]] = {}
        for topic in sorted(topics, key=self._preference):
            groups.setdefault(self._viewpoint(topic), []).append(topic)
        for group in groups.values():
            self._warn_of_other_lenses(group)
        if len(groups) < 2:
            best = [group[0] for group in groups.values()]
            return [self._source(bag.topics.only(best, "camera", "--image-topic"), given)]
        listed = ", ".join(sorted(group[0] for group in groups.values()))
        if option := self._option_for_one(topics):
            raise InputError(
                f"{bag.path} has several cameras ({listed}), and {option} is for one; say which "
                "with --image-topic"
            )
        usable, faults = [], {}
        for group in groups.values():
            try:
                usable.append(self._tried(self._source(group[0], given.of_camera(group[0]))))
            except InputError as error:
                faults[group[0]] = error
        mounted = [source for source, has_mount in usable if has_mount]
        if len(usable) > 1:  # Without a mount, poses are a camera's own, and cannot be joined.
            if not mounted:
                raise InputError(
                    f"{bag.path} has several cameras ({listed}), and no transform joins them to "
                    f"'{self._robot.base}'; record /tf_static, or pick one with --image-topic"
                )
            fault = InputError(f"no transform joins it to '{self._robot.base}'; record /tf_static")
            faults |= {source.topic: fault for source, has_mount in usable if not has_mount}
        for topic, fault in faults.items():
            if named or not usable:
                raise InputError(f"camera {topic}: {fault}")
            log.warning("camera %s is left out: %s", topic, fault)
        return sorted(mounted or [usable[0][0]], key=lambda source: source.topic)

    def _warn_of_other_lenses(self, topics: list[str]) -> None:
        """Drivers give every camera the same frame unless they are told otherwise."""
        infos = [self._bag.first(info)[0] for t in topics for info in self._infos[t][:1]]
        lenses = [optics_of(info) for info in infos]
        if any(
            a.size == b.size and not (np.allclose(a.k, b.k) or np.allclose(a.p, b.p))
            for a, b in itertools.combinations(lenses, 2)
        ):
            log.warning(
                "%s have one frame but different lenses, and only %s is used; give each camera a "
                "frame of its own, or pick one with --image-topic", ", ".join(topics), topics[0],
            )  # fmt: skip

    def _option_for_one(self, topics: list[str]) -> str:
        given = self._robot.calibration
        is_plain = any(given.of_camera(topic).cameras for topic in topics)
        options = {
            "--camera-info-topic": self._settings.camera_info_topic,
            "--depth-topic": self._settings.depth_topic,
            "the calibration file": (given.cameras and not is_plain)
            or (given.base_from_camera is not None and len(given.cameras) != 1),
        }
        return next((option for option, is_given in options.items() if is_given), "")

    def _is_derived(self, topic: str) -> bool:
        encoding = getattr(self._bag.first(topic)[0], "encoding", "")
        return bool(DERIVED.search(topic.lower())) or encoding.lower() in DEPTH_ENCODINGS

    def _preference(self, topic: str) -> tuple[bool, ...]:
        """Among the topics of one camera. The lowest is the best."""
        counts, given = self._bag.files.counts, self._robot.calibration
        own = [t for t in self._images if self._viewpoint(t) == self._viewpoint(topic)]
        return (
            not given.of_camera(topic).cameras,
            not (given.cameras or self._infos[topic]),
            not USUAL.search(topic),
            2 * counts[topic] <= max(counts[t] for t in own),
            bool(re.search("mono|gr[ae]y", topic)),
            self._bag.files.types[topic] != IMAGE,
        )

    def _viewpoint(self, topic: str) -> tuple[str, float]:
        """A frame and a stereo baseline. Topics that share both show the same."""
        infos = self._infos[topic]
        info = self._bag.first(infos[0])[0] if infos else None
        frame = self._frame(topic) or (frame_of(info) if info else "")
        namespace = topic.removesuffix("/compressed").rpartition("/")[0]
        return frame or namespace, optics_of(info).p[0, 3] if info else 0.0

    def _frame(self, topic: str) -> str:
        return frame_of(self._bag.first(topic)[0])

    def _nearest_infos(self, topic: str) -> list[str]:
        """The CameraInfo topics nearest to an image's, but never those of another camera."""

        def claim(image: str, info: str) -> tuple[int, int, bool]:
            shared = os.path.commonpath([image, info]).rstrip("/").count("/")
            return shared, -info.count("/"), self._frame(image) == self._frame(info) != ""

        free = [
            info
            for info in self._bag.topics.of_type(CAMERA_INFO)
            if self._frame(info) == self._frame(topic) != ""
            or claim(topic, info) == max(claim(image, info) for image in self._images)
        ]
        return [i for i in free if claim(topic, i) == max(claim(topic, other) for other in free)]

    def _source(self, topic: str, calibration: Calibration) -> CameraSource:
        topics = self._bag.topics
        if calibration.cameras:
            info = ""
        elif name := self._settings.camera_info_topic:
            info = topics.named(name, "--camera-info-topic", CAMERA_INFO)
        elif infos := self._infos[topic]:
            info = topics.only(infos, "CameraInfo", "--camera-info-topic")
        else:
            raise InputError(
                f"{self._bag.path} has no CameraInfo topic for {topic}; name one with "
                "--camera-info-topic, or give a file with --calibration"
            )
        return CameraSource(topic, info, calibration)

    def _tried(self, source: CameraSource) -> tuple[CameraSource, bool]:
        """A camera whose first image can be used, and whether its mount is known."""
        video, info = VideoDecoder(), source.info_topic
        images = (image for m in self._bag.stream(source.topic) for image in video.images(m))
        if (message := next(images, None)) is None:
            raise InputError("its video has no key frame")
        lens = self._bag.first(info)[0] if info else None
        image = self._robot.image(message, lens, source.topic, calibration=source.calibration)
        ImageViewer(ViewCamera())(replace(image, camera=replace(image.camera, up=self._up)))
        return source, image.camera.base_from_camera is not None
