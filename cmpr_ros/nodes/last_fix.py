"""The last fix of a run, kept for the next one."""

import json
import math
import os
from pathlib import Path

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Result
from cmpr_ros.output import Kind, replacing

RADIUS = 50.0
"""Metres that the robot may have gone since, or been pushed."""
PERIOD, STEP = 10 * SECOND, 5.0
"""The time and the metres between two writes, both at least: a robot's disk is often flash."""
KIND = Kind("a last fix", lambda path: path.is_file())


class LastFix:
    """One node's position in one map, in a file of its own below ROS's home."""

    def __init__(self, node: str, map_id: str) -> None:
        home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
        name = node.strip("/").replace("/", ".")
        self.path = home / "cmpr_ros/last_fix" / f"{name}-{map_id}.json"
        self._latest: tuple[int, list[float]] | None = None
        self._written: tuple[int, list[float]] | None = None

    def prior(self) -> Prior | None:
        """From the file, if there is one that can be read."""
        try:
            content = json.loads(self.path.read_bytes()) if self.path.is_file() else {}
            return Prior(float(content["x"]), float(content["y"]), RADIUS)
        except (OSError, ValueError, TypeError, KeyError, OverflowError, InputError):
            return None

    def offer(self, result: Result) -> str:
        """Take each result, and write a fix now and then. Gives what went wrong, if anything."""
        if result.pose is None:
            return ""
        self._latest = stamp, place = result.stamp, result.pose[:2, 3].tolist()
        if (old := self._written) and (
            abs(stamp - old[0]) < PERIOD or math.dist(place, old[1]) < STEP
        ):
            return ""
        return self.write()

    def write(self) -> str:
        """Write the latest fix, unless that is done. Gives what went wrong, if anything."""
        if self._latest is None or self._latest == self._written:
            return ""
        self._written = self._latest
        try:
            with replacing(self.path, KIND) as stream:
                json.dump(dict(zip("xy", self._latest[1], strict=True)), stream)
        except (InputError, OSError) as error:
            cause = str(error).partition(";")[0]
            return f"the last fix is not kept: {cause}; set ROS_HOME, or keep_last_fix:=false"
        return ""
