"""Several possible paths at once, and the decision whether one of them is sure enough.

One image is a path of length one, so the same rule serves with and without tracking.
"""

import math
from dataclasses import dataclass

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, invert, wrap, yaw_of
from cmpr_ros.localization.motion import MotionFilter, Step
from cmpr_ros.localization.verification import Hypothesis

TRACKS = 3
LONGEST_PAUSE = 2.0
"""Seconds without a measurement, after which a track ends."""
GATE, SLACK = 20.0, 3.0
"""A track's measurement has less surprise than this, and lies this many metres off at most."""
FRESH_LOOK = 3.0
"""Metres after which the camera sees enough new things to count as another opinion."""
FOUND_WORTH, EXCESS_WORTH = 0.16, 0.42
"""A look earns the first if retrieval finds the path, and the second times its excess over par."""
PAR, PROVEN_PAR = 0.1, -0.5
"""A path must look better than a look-alike street to be proven, and then only not wrong."""
MOST_CREDIT, FORFEIT = 3.0, 0.12
"""An image that does not confirm a track costs it this share of its credit."""
JUMP = 0.9
"""Metres from its prediction at which a measurement earns little. Wrong paths hop about."""
ALONE = 0.9
"""The most excess that one keyframe can give. A fix needs a second one, or a path."""
OTHER_PLACE = 6.0
LEAD = 0.5
"""The lead that a fix needs over any other place, as a share of what it needs by itself."""
BEHIND = 0.35
"""How much better another place may fit one image, before a strong track is no fix."""
CUT_CREDIT = 0.3
SUPPORT, DROP = -0.6, 0.6
"""To confirm a track, an image needs this excess, and may fall only this far below its mean."""
RENEWED_SUPPORT = 0.1
"""What it needs after an image that did not, since the robot may have been carried off."""


def same_place(a: Array, b: Array, metres: float = OTHER_PLACE) -> bool:
    """Whether two views are the same answer, give or take."""
    return distance(a, b) < metres and abs(wrap(yaw_of(a) - yaw_of(b))) < 0.5


def _measurement(motion: MotionFilter, hypotheses: list[Hypothesis]) -> Hypothesis | None:
    """The likeliest one, given the prediction.

    A vague pose surprises little wherever it lies, so the distance is limited too.
    """
    reach = SLACK + SPREADS * motion.spread
    near = [h for h in hypotheses if distance(h.map_from_view, motion.map_from_view) < reach]
    odds = {h.log_odds - s / 2: h for h in near if (s := motion.surprise(h)) < GATE}
    return odds[max(odds)] if odds else None


SPREADS = 1.5


@dataclass
class Track:
    """A path, and by how much its images have beaten a typical wrong place.

    Excess, credit and strength are in units of what one image needs for a fix. Credit is earned
    only on the move: a wrong path soon stops looking right, and retrieval seldom finds it again.
    """

    motion: MotionFilter
    seen_at: int
    latest: Hypothesis | None
    """The newest image's measurement, if it fitted."""
    mean_excess: float
    looked_from: Array
    images: int = 1
    credit: float = 0.0
    jump: float = 0.0
    """The farthest that a measurement has been from its prediction, since the last look."""
    confirmed: bool = True
    unbroken: bool = True

    @property
    def strength(self) -> float:
        """At 1, it is enough for a fix in a map of the calibration's size."""
        return self.mean_excess + self.credit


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
        self._follows = self._cut = False
        self._odom_from_view: Array | None = None

    def reset(self) -> None:
        """End all tracks."""
        self.tracks, self.locked = [], False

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
        if self._odom_from_view is not None and odom_from_view is not None:
            step = Step(invert(self._odom_from_view) @ odom_from_view)
        self._cut, self._follows = self._follows and seen_step is None, seen_step is not None
        self._stamp, self._odom_from_view = stamp, odom_from_view
        for track in self.tracks:
            track.motion.predict(self._seconds, step)

    def observe(self, hypotheses: list[Hypothesis], retrieved: Array | None) -> str:
        """Take an image's hypotheses in. Says why the first track is no fix, if it is none.

        `retrieved` is the best match, which was found without knowing of any track.
        """
        hypotheses = sorted(hypotheses, key=lambda h: -h.log_odds)
        for track in self.tracks:
            self._update(track, hypotheses, retrieved)
        fresh = [
            Track(MotionFilter(h), self._stamp, h, self._excess(h), h.map_from_view)
            for h in hypotheses
        ]
        kept: list[Track] = []
        for track in sorted(self.tracks + fresh, key=lambda t: -t.strength):
            if not any(self._repeats(track, other) for other in kept):
                kept.append(track)
        self.tracks = kept[:TRACKS]
        doubt = self._doubt(hypotheses)
        self.locked = not doubt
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
        most = ALONE if hypothesis.alone else 2
        return min(max((hypothesis.log_odds - self._typical) / self._need, -1), most)

    def _update(self, track: Track, hypotheses: list[Hypothesis], retrieved: Array | None) -> None:
        track.latest = latest = _measurement(track.motion, hypotheses)
        excess = self._excess(latest) if latest else -1.0
        if self._cut:
            track.credit, track.mean_excess = min(track.credit, CUT_CREDIT), excess
        track.unbroken = self._follows and (track.unbroken or track.confirmed)
        least = SUPPORT if track.unbroken else max(RENEWED_SUPPORT, track.mean_excess - DROP)
        track.confirmed = latest is not None and excess > least
        if latest and excess > -1:
            track.jump = max(track.jump, distance(latest.map_from_view, track.motion.map_from_view))
            track.motion.update(latest)
            track.seen_at = self._stamp
        here, track.images = track.motion.map_from_view, track.images + 1
        share = max(1 / track.images, min(self._seconds, 0.3))
        track.mean_excess += share * (excess - track.mean_excess)

        if latest and not latest.enclosed:
            # A robot that drives off the map would seem to stop at its end.
            track.credit, track.mean_excess = 0.0, excess
        elif not track.confirmed:
            track.credit *= 1 - FORFEIT
        elif distance(here, track.looked_from) > FRESH_LOOK / 2:
            self._look(track, excess, retrieved is not None and same_place(here, retrieved))
        else:
            return
        track.looked_from, track.jump = here, 0.0

    def _look(self, track: Track, excess: float, found: bool) -> None:
        par = PROVEN_PAR if track.strength >= self._enough else PAR
        earned = FOUND_WORTH * found + EXCESS_WORTH * (excess - par)
        earned = min(earned, earned * math.exp(-((track.jump / JUMP) ** 2)))
        share = min(distance(track.motion.map_from_view, track.looked_from) / FRESH_LOOK, 1)
        track.credit = min(max(track.credit + share * earned, 0), MOST_CREDIT)

    def _doubt(self, hypotheses: list[Hypothesis]) -> str:
        if not self.tracks or self.tracks[0].strength < self._enough:
            return "no place in the map matches well enough"
        best, *others = self.tracks
        if best.latest is None or not best.confirmed:
            return "the image does not confirm the tracked place"
        here = best.latest.map_from_view
        rivals = [h.log_odds for h in hypotheses if not same_place(h.map_from_view, here)]
        ahead = (best.latest.log_odds - max(rivals, default=-math.inf)) / self._need
        strongest = max(
            (t.strength for t in others if not same_place(t.motion.map_from_view, here)),
            default=-math.inf,
        )
        if ahead < -BEHIND or (ahead < LEAD and best.strength < strongest + LEAD):
            return "several places match"
        return ""
