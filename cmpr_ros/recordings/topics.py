"""Choosing among a bag's topics."""

import os
from collections.abc import Collection, Mapping

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.messages import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, POSES

REQUESTS = ("initialpose", "goal_pose", "goal", "goal_update")
"""Pose topics that say where the robot should be, not where it is."""


class Topics:
    """Finds the one topic that fits a purpose, or says how to pick it."""

    def __init__(self, types: Mapping[str, str], where: str) -> None:
        self._types, self._where = types, where

    def of_type(self, *kinds: str) -> list[str]:
        """All topics of some types."""
        return sorted(topic for topic, kind in self._types.items() if kind in kinds)

    def named(self, name: str, option: str, *kinds: str) -> str:
        """The topic that the user asked for."""
        if (topic := "/" + name.lstrip("/")) not in (known := self.of_type(*kinds)):
            found = ", ".join(known) or "none"
            kind = " or ".join(kind.split("/")[-1] for kind in kinds)
            raise InputError(f"{option}: {self._where} has no {kind} topic {topic}; it has {found}")
        return topic

    def only(self, choices: Collection[str], what: str, option: str) -> str:
        """The single choice."""
        if len(choices) > 1:
            listed = ", ".join(choices)
            raise InputError(
                f"{self._where} has several {what} topics ({listed}); pick one with {option}"
            )
        if not choices:
            raise InputError(
                f"{self._where} has no {what} topic; it has {', '.join(self._types) or 'none'}"
            )
        return next(iter(choices))

    def lidar(self, name: str) -> str:
        """The PointCloud2 topic."""
        custom = [
            t for t, kind in self._types.items() if kind.endswith("/CustomMsg") and "livox" in kind
        ]
        if custom and ("/" + name.lstrip("/") in custom or not self.of_type(CLOUD)):
            raise InputError(
                f"{custom[0]} holds Livox CustomMsg; set the driver's xfer_format to 0, so that it "
                "publishes PointCloud2, and record again"
            )
        if name:
            return self.named(name, "--lidar-topic", CLOUD)
        return self.only(self.of_type(CLOUD), "LiDAR (PointCloud2)", "--lidar-topic")

    def camera(self, name: str) -> str:
        """The image topic. Depth images and compressed copies of a raw topic are no choices."""
        if name:
            return self.named(name, "--image-topic", IMAGE, COMPRESSED_IMAGE)
        images = [
            t for t in self.of_type(IMAGE, COMPRESSED_IMAGE) if "depth" not in t.lower()
        ] or self.of_type(IMAGE)
        own = [
            t for t in images if not (t.endswith("/compressed") and t.rpartition("/")[0] in images)
        ]
        return self.only(own, "camera", "--image-topic")

    def camera_info(self, name: str, image_topic: str) -> str:
        """The CameraInfo topic whose namespace is nearest to the image's."""
        if name:
            return self.named(name, "--camera-info-topic", CAMERA_INFO)
        if not (infos := self.of_type(CAMERA_INFO)):
            raise InputError(
                f"{self._where} has no CameraInfo topic; give a file with --calibration"
            )
        shared = {
            t: (os.path.commonpath([t, image_topic]).rstrip("/").count("/"), -t.count("/"))
            for t in infos
        }
        nearest = [t for t in infos if shared[t] == max(shared.values())]
        return self.only(nearest, "CameraInfo", "--camera-info-topic")

    def poses(self) -> list[str]:
        """The topics that may hold the robot's path."""
        return [t for t in self.of_type(*POSES) if t.rpartition("/")[2] not in REQUESTS]
