"""Several possible paths at once, and the decision whether one of them is sure enough.

One image is a path of length one, so the same rule serves with and without tracking.
"""

import math
from dataclasses import dataclass

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, invert, wrap, yaw_of
from cmpr_ros.localization.motion import MotionFilter
from cmpr_ros.localization.verification import Hypothesis

TRACKS = 3
LONGEST_PAUSE = 2.0
"""Seconds without a measurement, after which a track ends."""
GATE = 20.0
FRESH_LOOK = 5.0
"""Metres after which the camera sees enough new things to count as another opinion."""
MOST_LOOKS = 5.0
OTHER_PLACE = 6.0
LEAD = 0.35
"""The lead that a fix needs over any other place, as a share of what it needs by itself."""
SUPPORT = 0.15
"""The share of that need which the newest image must meet alone, however good the track."""


def same_place(a: Array, b: Array) -> bool:
    """Whether two views are the same answer, give or take."""
    return distance(a, b) < OTHER_PLACE and abs(wrap(yaw_of(a) - yaw_of(b))) < 0.5


@dataclass
class Track:
    """A path, and by how much its images have beaten a typical wrong place."""

    motion: MotionFilter
    seen_at: int
    latest: Hypothesis | None
    """The newest image's measurement, if it fitted."""
    mean_excess: float
    images: int = 1
    looks: float = 1.0
    sure: bool = False

    @property
    def strength(self) -> float:
        """Chance agreement averages out as the looks add up."""
        return self.mean_excess * math.sqrt(self.looks)


class Tracker:
    """Call `advance`, then `observe`, for each image."""

    def __init__(self, trust: Trust, keyframes: int) -> None:
        # A larger map has more chances to hold a look-alike.
        growth = trust.growth * math.log(max(keyframes / trust.keyframes, 1))
        self._typical = trust.typical + growth
        self._need = trust.threshold - trust.typical
        self.tracks: list[Track] = []
        """The strongest first."""
        self._stamp = 0
        self._seconds = 0.0
        self._odom_from_view: Array | None = None
        self._was: list[Array] = []

    def advance(self, stamp: int, odom_from_view: Array | None) -> None:
        """Predict each track at a time. A clock that does not go forward ends them all."""
        self._seconds = (stamp - self._stamp) / SECOND
        recent = stamp - LONGEST_PAUSE * SECOND
        self.tracks = [t for t in self.tracks if self._seconds > 0 and t.seen_at >= recent]
        before = self._odom_from_view
        step = None if before is None or odom_from_view is None else invert(before) @ odom_from_view
        self._stamp, self._odom_from_view = stamp, odom_from_view
        self._was = [track.motion.map_from_view for track in self.tracks]
        for track in self.tracks:
            track.motion.predict(self._seconds, step)

    def observe(self, hypotheses: list[Hypothesis]) -> str:
        """Take an image's hypotheses in. Says why the first track is no fix, if it is none."""
        hypotheses = sorted(hypotheses, key=lambda h: -h.log_odds)
        for track, was in zip(self.tracks, self._was, strict=True):
            self._update(track, was, hypotheses)
        fresh = [Track(MotionFilter(h), self._stamp, h, self._excess(h)) for h in hypotheses]
        kept: list[Track] = []
        for track in sorted(self.tracks + fresh, key=lambda t: -t.strength):
            if not any(self._repeats(track, other) for other in kept):
                kept.append(track)
        self.tracks = kept[:TRACKS]
        doubt = self._doubt(hypotheses)
        for track in self.tracks:
            track.sure = not doubt and track is self.tracks[0]
        return doubt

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
        return min(max(hypothesis.log_odds - self._typical, -self._need), 2 * self._need)

    def _update(self, track: Track, was: Array, hypotheses: list[Hypothesis]) -> None:
        track.latest = next((h for h in hypotheses if track.motion.surprise(h) < GATE), None)
        excess = self._excess(track.latest) if track.latest else -0.5 * self._need
        if track.latest and excess > -0.5 * self._need:
            track.motion.update(track.latest)
            track.seen_at = self._stamp
        moved = distance(was, track.motion.map_from_view) / FRESH_LOOK
        track.images += 1
        share = max(1 / track.images, min((moved + self._seconds) / MOST_LOOKS, 1))
        if excess > 0:
            track.looks = min(track.looks + min(moved, 1), MOST_LOOKS)
        else:  # Doubt acts faster than trust.
            share, track.looks = max(share, 0.2), max(track.looks * 0.85, 1)
        track.mean_excess += share * (excess - track.mean_excess)

    def _doubt(self, hypotheses: list[Hypothesis]) -> str:
        if not self.tracks or self.tracks[0].strength < self._need:
            return "no place in the map matches well enough"
        best, *others = self.tracks
        if best.latest is None or self._excess(best.latest) < SUPPORT * self._need:
            return "the image does not confirm the tracked place"
        here, lead = best.latest.map_from_view, LEAD * self._need
        rivals = [h.log_odds for h in hypotheses if not same_place(h.map_from_view, here)]
        ahead = best.latest.log_odds - max(rivals, default=-math.inf)
        strongest = max(
            (t.strength for t in others if not same_place(t.motion.map_from_view, here)),
            default=-math.inf,
        )
        if ahead < -lead or (ahead < lead and best.strength < strongest + lead):
            return "several places match"
        return ""
