"""One possible path of the camera, and how far it has proved itself.

Excess, credit and strength are in units of what one image needs for a fix, counted from what a
typical wrong place gets.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import distance, rigid, wrap, yaw_of
from cmpr_ros.localization.motion import MotionFilter
from cmpr_ros.localization.verification import Hypothesis

OTHER_PLACE = 6.0
GATE, SLACK = 20.0, 3.0
"""The most surprise that a track's measurement may have, and metres beyond the track's spread."""
FRESH_LOOK = 3.0
"""Metres after which the camera sees enough new things to count as another opinion."""
FOUND_WORTH, EXCESS_WORTH = 0.22, 0.5
"""A look earns the first if retrieval finds the path, and the second times its excess over par."""
PAR, PROVEN_PAR = 0.05, -0.5
"""A path must look better than a look-alike street to be proven, and then only not wrong."""
MOST_CREDIT, FORFEIT = 3.0, 0.12
"""An image that does not confirm a track costs it this share of its credit."""
LATE = 0.3
"""The debt of a place that turns up amid images that follow on, since the last ones missed it."""
JUMP = 1.2
"""Metres from its prediction at which a measurement earns little. Wrong paths hop about."""
SUPPORT, LASTING_SUPPORT = -0.5, -0.18
"""The excess and the mean that confirm a track, while each image follows on from the last."""
WEAK_DOUBT = 25.0
"""How fast the variance of a weak match grows. Such poses drift more than the steps do."""
RENEWED_SUPPORT, DROP = 0.1, 0.6
"""Otherwise an image needs this excess, and may fall only this far below the track's mean."""


Option = tuple[float, Hypothesis, float]
"""A hypothesis, between its log-odds given a track's prediction and its excess."""


class Link(Enum):
    """How an image is tied to the one before it."""

    FOLLOWS = auto()
    """The camera saw itself move from one to the other, so it has not been carried off."""
    CUT = auto()
    """The images have just stopped following on."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Sighting:
    """What one image says."""

    stamp: int
    seconds: float
    """Since the last one."""
    link: Link
    hypotheses: list[tuple[Hypothesis, float]]
    """Each with its excess."""
    retrieved: Array | None
    """The best match, whose score knows of no track."""


def same_place(a: Array, b: Array, metres: float = OTHER_PLACE) -> bool:
    """Whether two views are the same answer, give or take."""
    return distance(a, b) < metres and abs(wrap(yaw_of(a) - yaw_of(b))) < 0.5


def _mean_pose(options: list[Option]) -> Array:
    """Fits from two starts stop at different points along a street, and their mean is nearer."""
    top, best, _ = options[0]
    positions = [hypothesis.map_from_view[:3, 3] for _, hypothesis, _ in options]
    shares = [math.exp(odds - top) for odds, _, _ in options]
    return rigid(best.map_from_view[:3, :3], np.average(positions, axis=0, weights=shares))


class Track:
    """Credit is earned only on the move, where a wrong path soon stops looking right."""

    def __init__(self, hypothesis: Hypothesis, excess: float, sighting: Sighting) -> None:
        self.motion, self.seen_at = MotionFilter(hypothesis), sighting.stamp
        self.latest: Hypothesis | None = hypothesis
        """The newest image's measurement, if it fitted."""
        self.images, self.confirmed = 1, True
        self.mean_excess = excess
        self.credit = -LATE if sighting.link is Link.FOLLOWS else 0.0
        self._unbroken = True
        """Whether the images have followed on since one of them confirmed it."""
        self._looked_from = hypothesis.map_from_view
        self._jump = 0.0
        """The farthest that a measurement has been from its prediction, since the last look."""

    @property
    def strength(self) -> float:
        """At 1, it is enough for a fix in a map of the calibration's size."""
        return self.mean_excess + self.credit

    def update(self, sighting: Sighting, enough: float) -> None:
        """Take an image in. A track whose strength is `enough` counts as proven."""
        near = self._near(sighting)
        _, latest, excess = near[0] if near else (0.0, None, -1.0)
        jump = distance(latest.map_from_view, self.motion.map_from_view) if latest else 0.0
        follows = sighting.link is Link.FOLLOWS
        if sighting.link is Link.CUT:
            self.credit, self.mean_excess = 0.0, excess
            self._looked_from = self.motion.map_from_view
        self._unbroken = follows and (self._unbroken or self.confirmed)
        least = SUPPORT if self._unbroken else max(RENEWED_SUPPORT, self.mean_excess - DROP)
        self.latest, self.confirmed, self.images = latest, excess > least, self.images + 1
        if latest and excess > -1:
            doubt = 1 + WEAK_DOUBT * max(RENEWED_SUPPORT - excess, 0) * follows
            self.motion.update(
                replace(
                    latest, map_from_view=_mean_pose(near), covariance=doubt * latest.covariance
                )
            )
            self.seen_at, self._jump = sighting.stamp, max(self._jump, jump)
        share = max(1 / self.images, min(sighting.seconds, 0.3))
        self.mean_excess += share * (excess - self.mean_excess)
        self.confirmed &= self.mean_excess > LASTING_SUPPORT

        here, retrieved = self.motion.map_from_view, sighting.retrieved
        if latest and not latest.enclosed and not (follows and jump < JUMP):
            # A robot that drives off the map seems to stop at its end, unless it is seen to move.
            self.credit, self.mean_excess = min(self.credit, 0.0), excess
        elif not self.confirmed:
            self.credit *= 1 - FORFEIT
        elif distance(here, self._looked_from) > FRESH_LOOK / 2:
            par = PROVEN_PAR if self.strength >= enough else PAR
            self._earn(excess - par, retrieved is not None and same_place(here, retrieved))
        else:
            return
        self._looked_from, self._jump = here, 0.0

    def _near(self, sighting: Sighting) -> list[Option]:
        """The hypotheses that may be this track's, the likeliest first.

        A vague pose surprises little wherever it lies, so the distance is limited too.
        """
        motion, reach = self.motion, SLACK + 1.5 * self.motion.spread
        near = [
            (hypothesis.log_odds - surprise / 2, hypothesis, excess)
            for hypothesis, excess in sighting.hypotheses
            if distance(hypothesis.map_from_view, motion.map_from_view) < reach
            and (surprise := motion.surprise(hypothesis)) < GATE
        ]
        return sorted(near, key=lambda option: -option[0])

    def _earn(self, over_par: float, found: bool) -> None:
        earned = FOUND_WORTH * found + EXCESS_WORTH * over_par
        earned = min(earned, earned * math.exp(-((self._jump / JUMP) ** 2)))
        share = min(distance(self.motion.map_from_view, self._looked_from) / FRESH_LOOK, 1)
        self.credit = min(max(self.credit + share * earned, 0), MOST_CREDIT)
