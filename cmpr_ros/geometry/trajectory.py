"""Poses over time."""

import bisect
import math
from array import array
from collections.abc import Iterable

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import Vector, from_pose, is_pose, to_pose

SECOND = 1_000_000_000
MAX_GAP = 1.5
"""Seconds between two poses beyond which the path between them counts as unknown."""
MAX_OVERHANG = 0.02
"""Seconds by which a stamp may lie outside the poses and still take the nearest one."""


class Trajectory:
    """Stamped poses of one frame in another, interpolated but never across a long gap."""

    def __init__(self, poses: Iterable[tuple[int, Array]] = (), max_gap: float = MAX_GAP) -> None:
        """`poses` holds (nanoseconds, 4x4 transform) in any order."""
        self.stamps = array("q")
        self._poses = array("d")
        self._first = array("d")
        self._last_added = 0
        self.has_moved = False
        self.max_gap = max_gap
        for stamp, matrix in poses:
            self.add(stamp, to_pose(matrix))

    def __len__(self) -> int:
        return len(self.stamps)

    def add(self, stamp: int, pose: Vector) -> None:
        """Insert a pose. One that is not finite or has no rotation is left out."""
        if not is_pose(pose):
            return
        norm = math.hypot(*pose[3:])
        values = array("d", [*pose[:3], *(q / norm for q in pose[3:])])
        self._first = self._first or values
        self.has_moved = self.has_moved or values != self._first
        at = bisect.bisect_right(self.stamps, stamp)
        self.stamps.insert(at, stamp)
        self._last_added = stamp
        self._poses[7 * at : 7 * at] = values

    def forget(self, age: int) -> None:
        """Drop the poses `age` before the one added last, and any from before a clock reset."""
        start = bisect.bisect_left(self.stamps, self._last_added - age)
        stop = bisect.bisect_right(self.stamps, self._last_added + SECOND)
        self.stamps, self._poses = self.stamps[start:stop], self._poses[7 * start : 7 * stop]

    def at(self, stamp: int, hold: bool = False) -> Array | None:
        """The transform at a time, or None. With `hold`, one that never moved is always known."""
        if hold and self._first and not self.has_moved:
            return from_pose(self._first.tolist())
        after = bisect.bisect_left(self.stamps, stamp)
        if 0 < after < len(self):
            span = self.stamps[after] - self.stamps[after - 1]
            if span <= self.max_gap * SECOND:
                share = (stamp - self.stamps[after - 1]) / span
                return from_pose(_between(self._pose(after - 1), self._pose(after), share))
        for i in (after, after - 1):
            if 0 <= i < len(self) and abs(self.stamps[i] - stamp) <= MAX_OVERHANG * SECOND:
                return from_pose(self._pose(i))
        return None

    def _pose(self, i: int) -> Array:
        return np.array(self._poses[7 * i : 7 * i + 7])


def time_range(first: int, last: int) -> str:
    """Two stamps for people to read."""
    day = np.datetime64(first, "ns").astype("datetime64[D]")
    return f"{first / SECOND:.1f} to {last / SECOND:.1f} s ({day})"


def _between(a: Array, b: Array, share: float) -> Array:
    """Linear in position, spherical in rotation."""
    cosine = float(a[3:] @ b[3:])
    turns = math.acos(min(abs(cosine), 1.0)) / math.pi
    weight_a = (1 - share) * np.sinc((1 - share) * turns)
    weight_b = math.copysign(share * np.sinc(share * turns), cosine)
    rotation = (weight_a * a[3:] + weight_b * b[3:]) / np.sinc(turns)
    return np.concatenate([a[:3] + share * (b[:3] - a[:3]), rotation])
