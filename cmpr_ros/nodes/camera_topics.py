"""Which topics are the localizer's cameras: `image`, those it is given, or those on the graph."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.launching import beside
from cmpr_ros.recordings.calibration import Calibration
from cmpr_ros.recordings.camera_choice import DERIVED, USUAL
from cmpr_ros.recordings.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TRANSFORMS

COMPANIONS = ("camera_info", "depth")


@dataclass(frozen=True, eq=False)
class CameraTopics:
    """One camera's topics, before remapping, and its part of the calibration file."""

    calibration: Calibration
    image: str = "image"
    camera_info: str = "camera_info"
    depth: str = "depth"
    is_found: bool = False
    """Nobody named it, so it need not be on this robot."""


class CameraChoice:
    """A choice that the user has made is final. Otherwise it follows the graph."""

    def __init__(self, node: Node, listed: Sequence[str], calibration: Calibration) -> None:
        self._node, self._calibration = node, calibration
        self._plain = {node.resolve_topic_name("image"): CameraTopics(calibration)}
        self._found: dict[str, CameraTopics] = {}
        self.named = self._named(listed)
        """The cameras that the user has chosen, by topic."""

    def cameras(self) -> dict[str, CameraTopics]:
        """By topic. One that was found stays when its driver dies, so that this is reported."""
        if self.named:
            return self.named
        if self._is_for_one() or any(_is_remapped(self._node, name) for name in COMPANIONS):
            return self._plain
        (image,) = self._plain
        if any(map(self._node.count_publishers, (image, f"{image}/compressed"))):
            self._found.clear()
            return self._plain
        for topic in self._search():  # The best of a camera's topics comes last, and stays.
            camera = self._among_several(topic, is_found=True)
            self._found[next(iter(camera.calibration.cameras), camera.camera_info)] = camera
        return {each.image: each for each in self._found.values()} or self._plain

    def _named(self, listed: Sequence[str]) -> dict[str, CameraTopics]:
        if _is_remapped(self._node, "image"):
            if listed:
                self._node.get_logger().warning("'image' is remapped, so image_topic is ignored")
            return self._plain
        topics = sorted({self._resolved(name) for name in listed})
        if len(topics) == 1:
            info, depth = companions(self._node, topics[0], is_alone=True)
            return {topics[0]: CameraTopics(self._calibration, topics[0], info, depth)}
        if topics and self._is_for_one():
            raise InputError(
                "image_topic has several cameras, and the calibration file is for one; give each "
                "camera there its 'rostopic', and publish the mounts on /tf_static"
            )
        return {topic: self._among_several(topic) for topic in topics}

    def _search(self) -> list[str]:
        """The image topics in the node's namespace that have a lens, worst first."""
        node, graph = self._node, self._node.get_topic_names_and_types()
        home = node.get_namespace().rstrip("/") + "/"

        def published(*kinds: str) -> set[str]:
            return {
                topic
                for topic, types in graph
                if topic.startswith(home)
                and set(types) & set(kinds)
                and node.count_publishers(topic)
            }

        ours = beside(node.resolve_topic_name("/tf"), "")
        # Robots that keep their transforms apart often have the same names for their frames.
        trees = [t for t in published(TRANSFORMS) if t.endswith(("/tf", "/tf_static"))]
        foreign = {beside(topic, "") for topic in trees} - {home, ours}
        infos = published(CAMERA_INFO)
        return _worst_first(
            topic
            for topic in published(IMAGE, COMPRESSED_IMAGE)
            if not topic.startswith((f"{node.get_fully_qualified_name()}/", *foreign))
            and not DERIVED.search(topic.removeprefix(home).lower())
            and (
                beside(topic, "camera_info") in infos or self._calibration.of_camera(topic).cameras
            )
        )

    def _among_several(self, topic: str, is_found: bool = False) -> CameraTopics:
        info, depth = companions(self._node, topic, is_alone=False)
        return CameraTopics(self._calibration.of_camera(topic), topic, info, depth, is_found)

    def _is_for_one(self) -> bool:
        """Whether the calibration file has a lens or a mount, and does not say whose."""
        given = self._calibration
        return "" in given.cameras or (
            given.base_from_camera is not None and len(given.cameras) != 1
        )

    def _resolved(self, name: str) -> str:
        try:
            validate_topic_name(name)
            return str(self._node.resolve_topic_name(name))
        except (NameValidationException, RuntimeError, ValueError) as error:
            raise InputError(
                f"image_topic: '{name}' is no topic name; write a list as [/a/image, /b/image]"
            ) from error


def companions(node: Node, image: str, is_alone: bool) -> list[str]:
    """An image's `camera_info` and `depth`: beside it, unless an only camera's are remapped."""
    return [n if is_alone and _is_remapped(node, n) else beside(image, n) for n in COMPANIONS]


def _is_remapped(node: Node, name: str) -> bool:
    return bool(node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True))


def _worst_first(topics: Iterable[str]) -> list[str]:
    def flaws(topic: str) -> tuple[bool, bool, bool, str]:
        is_grey = bool(re.search("mono|gr[ae]y", topic))
        return not USUAL.search(topic), is_grey, topic.endswith("/compressed"), topic

    return sorted(topics, key=flaws, reverse=True)
