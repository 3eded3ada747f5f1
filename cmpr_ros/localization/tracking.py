"""Several possible paths at once, and the decision whether one of them is sure enough.

One image is a path of length one, so the same rule serves with and without tracking.
"""

import math
from copy import deepcopy

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, invert, wrap, yaw_of
from cmpr_ros.localization.motion import MotionFilter, Step
from cmpr_ros.localization.track import OTHER_PLACE, Link, Sighting, Track, same_place
from cmpr_ros.localization.verification import Hypothesis

TRACKS = 3
LONGEST_PAUSE = 2.0
"""Seconds without a measurement, after which a track ends."""
ALONE = 0.9
"""The most excess that one keyframe can give. A fix needs a second one, or a path."""
LEAD = 0.5
"""The lead that a fix needs over any other place, as a share of what it needs by itself."""
BEHIND = 0.35
"""How much better another place may fit one image, before a strong track is no fix."""
OUT_OF_REACH = 2.0
"""The further strength needed by a place that the camera has not been seen to drive to."""


class Tracker:
    """Call `advance`, then `observe`, for each image."""

    def __init__(self, trust: Trust, keyframes: int) -> None:
        # A larger map has more chances to hold a look-alike.
        growth = trust.growth * math.log(max(keyframes / trust.keyframes, 1))
        self._typical = trust.typical
        self._need = trust.threshold - trust.typical
        self._enough = 1 + growth / self._need
        self.tracks: list[Track] = []
        """The strongest first."""
        self.locked = False
        """Whether the first track was a fix in the last image."""
        self._stamp = 0
        self._seconds = 0.0
        self._link = Link.UNKNOWN
        self._odom_from_view: Array | None = None
        self._reckoned: MotionFilter | None = None
        """The last proven fix, moved on for as long as the images follow on."""

    def reset(self) -> None:
        """End all tracks."""
        self.tracks, self.locked, self._reckoned = [], False, None

    def advance(
        self, stamp: int, odom_from_view: Array | None, seen_step: Array | None = None
    ) -> None:
        """Predict each track at a time, by odometry or else by the step that the camera saw.

        A clock that does not go forward ends them all.
        """
        self._seconds = (stamp - self._stamp) / SECOND
        recent = stamp - LONGEST_PAUSE * SECOND
        self.tracks = [t for t in self.tracks if self._seconds > 0 and t.seen_at >= recent]
        self.locked &= bool(self.tracks)
        step = None if seen_step is None else Step(seen_step, visual=True)
        lost = Link.CUT if self._link is Link.FOLLOWS else Link.UNKNOWN
        self._link = Link.FOLLOWS if step else lost
        if self._odom_from_view is not None and odom_from_view is not None:
            step = Step(invert(self._odom_from_view) @ odom_from_view)
            if seen_step is not None and _disagree(step.before_from_now, seen_step):
                step, self._link = None, Link.UNKNOWN
        self._stamp, self._odom_from_view = stamp, odom_from_view
        if self._link is not Link.FOLLOWS or self._seconds <= 0:
            self._reckoned = None
        for motion in filter(None, [self._reckoned, *(track.motion for track in self.tracks)]):
            motion.predict(self._seconds, step)

    def observe(self, hypotheses: list[Hypothesis], retrieved: Array | None) -> str:
        """Take an image's hypotheses in. Says why the first track is no fix, if it is none.

        `retrieved` is the best match, whose score knows of no track.
        """
        rated = [(h, self._excess(h)) for h in sorted(hypotheses, key=lambda h: -h.log_odds)]
        sighting = Sighting(self._stamp, self._seconds, self._link, rated, retrieved)
        for track in self.tracks:
            track.update(sighting, self._enough)
        fresh = [Track(hypothesis, excess, sighting) for hypothesis, excess in rated]
        kept: list[Track] = []
        for track in sorted(self.tracks + fresh, key=self._standing, reverse=True):
            if not any(self._repeats(track, other) for other in kept):
                kept.append(track)
        self.tracks = kept[:TRACKS]
        doubt = self._doubt(hypotheses)
        self.locked = not doubt
        if self.locked and self.tracks[0].credit >= 1:
            self._reckoned = deepcopy(self.tracks[0].motion)
        return doubt

    def _standing(self, track: Track) -> float:
        """Its strength, less a handicap if it lies out of the last fix's reach."""
        if (last := self._reckoned) is None:
            return track.strength
        apart = distance(track.motion.map_from_view, last.map_from_view)
        return track.strength - OUT_OF_REACH * (apart > OTHER_PLACE + 2 * last.spread)

    def _repeats(self, track: Track, stronger: Track) -> bool:
        if track.latest is None or stronger.latest is None:
            return track.latest is None and same_place(
                track.motion.map_from_view, stronger.motion.map_from_view
            )
        near = same_place(track.latest.map_from_view, stronger.latest.map_from_view)
        if near and track.images > stronger.images and track.latest is stronger.latest:
            stronger.motion, stronger.images = track.motion, track.images  # It knows the speed.
        return near

    def _excess(self, hypothesis: Hypothesis) -> float:
        """Capped, so that a run of easy images cannot carry a track far past where it is lost."""
        most = ALONE if hypothesis.alone else 2
        return min(max((hypothesis.log_odds - self._typical) / self._need, -1), most)

    def _doubt(self, hypotheses: list[Hypothesis]) -> str:
        if not self.tracks or self._standing(self.tracks[0]) < self._enough:
            return "no place in the map matches well enough"
        best, *others = self.tracks
        if best.latest is None or not best.confirmed:
            return "the image does not confirm the tracked place"
        here = best.latest.map_from_view
        rivals = [h.log_odds for h in hypotheses if not same_place(h.map_from_view, here)]
        ahead = (best.latest.log_odds - max(rivals, default=-math.inf)) / self._need
        strongest = max(
            (self._standing(t) for t in others if not same_place(t.motion.map_from_view, here)),
            default=-math.inf,
        )
        if ahead < -BEHIND or (ahead < LEAD and self._standing(best) < strongest + LEAD):
            return "several places match"
        return ""


def _disagree(odometry: Array, seen: Array) -> bool:
    """Wheels miss it when the robot is lifted, and a camera mistakes a passing bus for a move."""
    longer = max(np.linalg.norm(odometry[:3, 3]), np.linalg.norm(seen[:3, 3]))
    shifted = np.linalg.norm(odometry[:2, 3] - seen[:2, 3]) > 0.05 + 0.7 * longer
    return bool(shifted) or abs(wrap(yaw_of(odometry) - yaw_of(seen))) > 0.05
