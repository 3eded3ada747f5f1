"""The robot's motion from image to image, by its odometry or else by what its cameras see.

Each camera's own step also tests whether it is frozen, and mounted as it is said to be.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, invert
from cmpr_ros.localization import reasons
from cmpr_ros.localization.kalman import Step, to_vector
from cmpr_ros.localization.projection import nudged

STILL = 0.1
"""Metres below which a step has no direction or scale."""
BRAKING = 10.0
"""Metres a second squared."""
VOTES = 3
SHORTER, LONGER, DIRECTION_GATE = 4.0, 1.7, math.radians(60)
"""A camera's step is a rough one. It may differ from the odometry's by these factors and angle."""


class Continuity(Enum):
    """How an image is tied to its camera's last one."""

    FOLLOWS = auto()
    """The robot was seen to move from one to the other, so it has not been carried off."""
    CUT = auto()
    """The images have just stopped following on."""
    PARTLY_CUT = auto()
    """The same, while another camera's still do."""
    UNKNOWN = auto()


@dataclass
class _Camera:
    stamp: int
    odom_from_body: Array | None = None
    follows: bool = False
    is_cut: bool = False
    frozen: bool = False
    agreed: dict[str, int] = field(default_factory=dict)
    """By each fault: the recent steps that spoke against it, less those that spoke for it."""

    def vote(self, fault: str, is_seen: bool) -> None:
        """A camera's step can be wrong by itself, so one outlier makes no fault."""
        self.agreed[fault] = min(max(self.agreed.get(fault, 0) + 1 - 2 * is_seen, -VOTES), VOTES)

    @property
    def fault(self) -> str:
        """Why its images must not be used."""
        found = next((fault for fault, votes in self.agreed.items() if votes < 0), "")
        return reasons.FROZEN if self.frozen else found


@dataclass(frozen=True)
class Motion:
    """What leads up to an image."""

    step: Step
    seconds: float
    """Since its camera's last one."""
    continuity: Continuity
    fault: str
    """Why the image must not be used."""


class EgoMotion:
    """Give it every image's stamp, in the order of their arrival."""

    def __init__(self) -> None:
        self._cameras: dict[str, _Camera] = {}
        self._stamp: int | None = None
        self._odom_from_body: Array | None = None
        self._seen: tuple[int, Array] | None = None
        """When a camera last saw the robot's rates, and what they were."""

    def is_restart(self, camera: str, stamp: int, longest_pause: float) -> bool:
        """Whether a stamp does not follow on from the earlier ones."""
        if self._stamp is None:
            return False
        went_back = camera in self._cameras and stamp <= self._cameras[camera].stamp
        return went_back or not -1 <= (stamp - self._stamp) / SECOND <= longest_pause

    def expected(self, name: str, stamp: int, odom_from_body: Array | None) -> Array | None:
        """The step since a camera's last image, by the odometry or else by the last seen rates."""
        if (camera := self._cameras.get(name)) is None:
            return None
        reckoned = _between(camera.odom_from_body, odom_from_body)
        if reckoned is None and self._seen and len(self._cameras) > 1:
            return nudged(np.eye(4), self._seen[1] * (stamp - camera.stamp) / SECOND)
        return reckoned

    def advance(
        self, name: str, stamp: int, odom_from_body: Array | None, seen: Array | None
    ) -> Motion:
        """`seen` is the robot's step since the camera's last image, as that camera saw it."""
        camera = self._cameras.setdefault(name, _Camera(stamp))
        own, seconds = (stamp - camera.stamp) / SECOND, (stamp - (self._stamp or stamp)) / SECOND
        reckoned = _between(camera.odom_from_body, odom_from_body)
        follows = seen is not None and self._agrees(camera, seen, reckoned, own, stamp)
        fault = camera.fault
        if seen is not None and follows and own:
            self._seen = (stamp, to_vector(seen) / own)

        if (moved := _between(self._odom_from_body, odom_from_body)) is not None:
            step = Step(seconds, moved)
            if fault == reasons.MOTION and seen is not None and reckoned is not None:
                step = Step(seconds, moved, doubt=distance(seen, reckoned))
        elif self._seen and own and abs(stamp - self._seen[0]) < own * SECOND:
            # Few robots move sideways, so a camera that sees that has probably been misled.
            parts = self._seen[1] * seconds
            step = Step(seconds, nudged(np.eye(4), parts), is_visual=True, doubt=abs(parts[1]))
        else:
            step = Step(seconds)

        camera.is_cut |= camera.follows and not follows
        others = any(
            c.follows
            for c in self._cameras.values()
            if c is not camera and abs(stamp - c.stamp) < SECOND
        )
        if camera.is_cut:
            continuity = Continuity.PARTLY_CUT if others else Continuity.CUT
        else:
            continuity = Continuity.FOLLOWS if follows or others else Continuity.UNKNOWN
        camera.is_cut &= bool(fault)  # It is told with the next image that is used.
        camera.stamp, camera.odom_from_body, camera.follows = stamp, odom_from_body, follows
        self._stamp, self._odom_from_body = stamp, odom_from_body
        return Motion(step, own, continuity, fault)

    def _agrees(
        self, camera: _Camera, seen: Array, reckoned: Array | None, seconds: float, stamp: int
    ) -> bool:
        """Whether a camera's step is the expected one."""
        metres = math.hypot(*seen[:2, 3])
        if reckoned is not None:
            expected = math.hypot(*reckoned[:2, 3])
        elif self._seen:  # Nothing stops dead.
            slowed = BRAKING * abs(stamp - self._seen[0]) / SECOND
            expected = (math.hypot(*self._seen[1][:2]) - slowed) * seconds
        else:
            expected = 0.0
        is_still = np.abs(to_vector(seen)).max() < STILL / 20
        camera.frozen = bool(is_still and (camera.frozen or expected > STILL))
        if camera.frozen or reckoned is None:
            return not camera.frozen
        other_scale = (
            expected > SHORTER * (metres + STILL / 2) or metres > LONGER * expected + 2 * STILL
        )
        camera.vote(reasons.MOTION, other_scale)
        if other_scale or min(metres, expected) < STILL:
            return not other_scale
        other_way = seen[:2, 3] @ reckoned[:2, 3] < math.cos(DIRECTION_GATE) * metres * expected
        camera.vote(reasons.DIRECTION, bool(other_way))
        return not other_way


def _between(before: Array | None, now: Array | None) -> Array | None:
    return None if before is None or now is None else invert(before) @ now
