"""Choosing among a bag's topics."""

from collections.abc import Collection, Mapping

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.messages import CLOUD, POSES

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

    def poses(self) -> list[str]:
        """The topics that may hold the robot's path."""
        return [t for t in self.of_type(*POSES) if t.rpartition("/")[2] not in REQUESTS]
