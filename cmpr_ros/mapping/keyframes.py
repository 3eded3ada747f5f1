"""Which scans of a drive become keyframes."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import PoseAt, Scan
from cmpr_ros.geometry.trajectory import time_range
from cmpr_ros.geometry.transforms import angle_between, distance
from cmpr_ros.recordings.pose_check import NEAREST, PoseCheck, posed_cloud, refusal
from cmpr_ros.recordings.recording import Poses, Reading, Recording
from cmpr_ros.views.cloud import Cloud

TURN = math.radians(60)
"""Turning this far makes a keyframe too, since many LiDARs do not see all round."""
MISPLACED = "their poses do not lay them on their neighbours"


@dataclass(frozen=True)
class Keyframe:
    """A scan that a map will hold, with its number in the drive."""

    stamp: int
    number: int
    map_from_cloud: Array
    cloud: Cloud


class KeyframePicker:
    """Takes a drive's scans in order. `skipped` counts the unusable ones by reason.

    A keyframe is held back until a step to or from it is known to be no false one.
    """

    def __init__(self, spacing: float, checked: bool = True) -> None:
        self._spacing, self._checked = spacing, checked
        self._last: Array | None = None
        self._held: list[Keyframe] = []
        self._is_doubted = False
        self.check = PoseCheck()
        self.skipped: Counter[str] = Counter()

    def resume(self, reading: Reading[Scan], pose_at: PoseAt) -> None:
        """Go on after a keyframe that was picked earlier."""
        self._last = pose_at(reading.stamp)
        if self._checked and (posed := posed_cloud(reading, pose_at)):
            self.check.compare(posed)

    def offer(self, reading: Reading[Scan], number: int, pose_at: PoseAt) -> list[Keyframe]:
        """The keyframes that a scan settles. It is decoded only if it is needed."""
        if (map_from_base := pose_at(reading.stamp)) is None:
            self.skipped["without a pose"] += 1
            return []
        wanted = (
            self._last is None
            or distance(map_from_base, self._last) >= self._spacing
            or angle_between(map_from_base, self._last) > TURN
        )
        if not (wanted or (self._checked and self.check.is_due(reading.stamp, map_from_base))):
            return []
        if not (posed := posed_cloud(reading, pose_at)):
            self.skipped["empty"] += 1
            return []
        new = [Keyframe(reading.stamp, number, posed.map_from_cloud, posed.cloud)] * wanted
        self._last = map_from_base if wanted else self._last
        if not self._checked:
            return new
        if wanted and not self.check.is_due(reading.stamp, map_from_base, NEAREST):
            self._held += new
            return []
        is_first = not self.check.has_started
        step = self.check.compare(posed)
        self._is_doubted = step is not None and not step.is_true
        if self._is_doubted and self._held:
            self.skipped[MISPLACED] += len(self._held)
        if self._is_doubted or is_first:
            self._held = new
            return []
        settled, self._held = self._held + new, []
        return settled

    def finish(self) -> list[Keyframe]:
        """The keyframes that wait for a step, unless the last one was false."""
        if self._is_doubted:
            return []
        settled, self._held = self._held, []
        return settled

    def of_drive(self, recording: Recording, poses: Poses, after: int = -1) -> Iterator[Keyframe]:
        """All keyframes after a scan's number. A drive with none, or bad poses, is refused."""
        stamps: list[int] = []
        count = int(after >= 0)
        scans = tqdm(
            recording.scans(), recording.name, recording.scan_count(), unit="scan", disable=None
        )
        for number, reading in enumerate(scans):
            stamps[1:] = [reading.stamp]
            if number == after:
                self.resume(reading, poses.at)
            elif number > after:
                count += len(settled := self.offer(reading, number, poses.at))
                yield from settled
        if not self.check.holds:
            raise refusal(recording, [(poses, self.check.finding())])
        count += len(settled := self.finish())
        yield from settled
        if self._held:
            self.skipped[MISPLACED] += len(self._held)
        if not count and (self.skipped["empty"] or not stamps):
            raise InputError(
                f"{recording.path}: every scan is empty, or has no points 1 to 120 m away"
            )
        if not count:
            raise InputError(
                f"{recording.path}: no scan has a pose. Scans are stamped "
                f"{time_range(stamps[0], stamps[-1])} and "
                f"poses {time_range(poses.first, poses.last)}; stamp both by one clock (Ouster: "
                "timestamp_mode TIME_FROM_ROS_TIME; a pose file: seconds or nanoseconds), raise "
                "--max-pose-gap, or use --odometry"
            )

    def remarks(self, scans: int) -> list[str]:
        """What was left out, and where the poses jump."""
        lines = [f"skipped {count} of {scans} scans: {why}" for why, count in self.skipped.items()]
        if jumps := [step.stamp for step in self.check.steps if not step.is_true]:
            lines.append(f"the poses jump {len(jumps)} times, {time_range(jumps[0], jumps[-1])}")
        if (unchecked := self.check.unchecked) > len(self.check.steps):
            lines.append(
                f"{unchecked} of {unchecked + len(self.check.steps)} steps could not be checked, "
                "as the scans are too far apart or too bare; make sure that the poses are right"
            )
        return lines
