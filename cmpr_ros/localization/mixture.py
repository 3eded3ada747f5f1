"""A Gaussian sum over the robot's pose, with one more hypothesis: that it is not on the map."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import Likelihood
from cmpr_ros.geometry.transforms import invert, yaw_of
from cmpr_ros.localization import reasons
from cmpr_ros.localization.ego_motion import Continuity
from cmpr_ros.localization.kalman import OUTLIERS, PoseFilter, Step, adjoint
from cmpr_ros.localization.measurement import Measurement, Observation, is_near
from cmpr_ros.localization.novelty import Novelty
from cmpr_ros.localization.pose_search import WINDOW

HYPOTHESES = 4
FIX = math.log(99)
"""The log-odds of a fix: it holds 99% of the probability."""
MEMORY = 10.0
"""Views after which old evidence has faded, since the robot may have been moved meanwhile."""
WORST, BEST = -4.0, 99.0
"""A right place can look as bad as any, behind a lorry. So one view's log-likelihood is bounded."""
GATE = 16.3
"""The chi-square of three degrees of freedom that one innovation in a thousand exceeds."""
VAGUEST = 1.5
"""Metres of standard deviation beyond which a pose is no fix."""


@dataclass(frozen=True)
class View:
    """How an image was taken."""

    camera: str
    body_from_view: Array
    width: float
    """In radians."""
    seconds: float
    """Since this camera's last image."""
    continuity: Continuity

    def of_body(self, measurement: Measurement) -> tuple[Array, Array]:
        """A measurement as the robot's pose and covariance."""
        carry = adjoint(self.body_from_view)
        pose = measurement.map_from_view @ invert(self.body_from_view)
        return pose, carry @ measurement.covariance @ carry.T


class Hypothesis:
    """One path of the robot, with its log-odds against not being on the map."""

    def __init__(
        self, measurement: Measurement, view: View, birth: float, favour: float, view_length: float
    ) -> None:
        self.filter, self.novelty = (
            PoseFilter(*view.of_body(measurement), view.camera),
            Novelty(view_length),
        )
        self.views = self.novelty.count(yaw_of(view.body_from_view), view.width)
        """How many independent ones it rests on."""
        self.log_odds = birth + favour + min(measurement.log_likelihood, BEST)
        self.favour = favour
        """The log of its prior over any other's. Unlike evidence, it does not fade."""
        self.latest: Measurement | None = measurement
        self.images = 1
        self._mean_innovation: dict[str, Array] = {}
        self.is_consistent = True

    def predict(self, step: Step) -> None:
        """Move on."""
        self.novelty.move(self.filter.predict(step))

    def update(self, measurement: Measurement | None, view: View) -> None:
        """Weigh an image, and take its pose in."""
        new = self.novelty.count(yaw_of(view.body_from_view), view.width)
        self.latest, ratio = measurement, WORST / 2
        if measurement:
            pose, covariance = view.of_body(measurement)
            innovation = self.filter.innovation(pose, covariance)
            square = float(innovation @ innovation)
            misfit = (OUTLIERS + 3) / 2 * math.log((OUTLIERS + square) / (OUTLIERS + 3))
            ratio = min(max(measurement.log_likelihood - max(misfit, 0), WORST), BEST)
            self._test(innovation, view.camera, max(new, min(view.seconds, 1)))
            self.filter.update(pose, covariance, view.camera, new)
        if view.continuity is not Continuity.FOLLOWS:
            self.log_odds, self.favour = min(self.log_odds, FIX + 1), 0.0
        if (
            ratio < 0
        ):  # Looking wrong counts on the spot too, or a carried robot would keep its fix.
            new = max(new, 1 if view.continuity is Continuity.CUT else min(view.seconds, 1))
        self.log_odds += new * (ratio - max(self.log_odds, 0) / MEMORY)
        self.views, self.images = self.views + new, self.images + 1

    def _test(self, innovation: Array, camera: str, new: float) -> None:
        """Innovations that keep to one side show that the motion's model no longer holds."""
        share = new / 3
        mean = (1 - share) * self._mean_innovation.get("", np.zeros(3)) + share * innovation.clip(
            -4, 4
        )
        self._mean_innovation[""] = mean
        was, self.is_consistent = self.is_consistent, bool(3 * mean @ mean < GATE)
        if was and not self.is_consistent:
            self.filter.doubt_scales()


class Mixture:
    """Call `predict`, then `update`, for each image of any camera."""

    def __init__(self, fitted: Likelihood, keyframes: int) -> None:
        self._fitted, self.hypotheses = fitted, list[Hypothesis]()
        # A larger map has more look-alikes.
        self._birth = fitted.birth - math.log(max(keyframes / fitted.keyframes, 1))

    @property
    def best(self) -> Hypothesis | None:
        """The likeliest hypothesis."""
        return next(iter(self.hypotheses), None)

    def predict(self, step: Step) -> None:
        """Move every hypothesis on."""
        for hypothesis in self.hypotheses:
            hypothesis.predict(step)

    def update(
        self, observation: Observation, view: View, favour: Callable[[Array], float]
    ) -> None:
        """Take in an image, whose `predicted` measurements are in the order of `hypotheses`.

        `favour` gives the log of a pose's prior over a uniform one.
        """
        for hypothesis, measurement in zip(self.hypotheses, observation.predicted, strict=True):
            hypothesis.update(measurement, view)
        born = [
            Hypothesis(m, view, self._birth, favour(view.of_body(m)[0]), self._fitted.view_length)
            for m in (*observation.new, *observation.predicted)
            if m
        ]
        kept: list[Hypothesis] = []
        for each in sorted(self.hypotheses + born, key=lambda h: -h.log_odds):
            if not any(self._is_same(each, other) for other in kept):
                kept.append(each)
        kept.sort(key=lambda h: -self._weight(h))
        # One that has sunk to where it would be born again is not worth following.
        floor = min(self._birth + WORST, kept[0].log_odds) if kept else 0
        floor = max(floor, self._birth + 1) if kept and kept[0].log_odds > FIX else floor
        self.hypotheses = [h for h in kept if h.log_odds >= floor][:HYPOTHESES]

    def doubt(self) -> str:
        """Why the best hypothesis is no fix, if it is none."""
        if (best := self.best) is None or best.log_odds < FIX:
            return reasons.NO_MATCH
        others = [self._weight(h) - self._weight(best) for h in self.hypotheses[1:]]
        if np.logaddexp.reduce([-best.log_odds, *others]) > -FIX:
            return reasons.AMBIGUOUS if max(others) > -best.log_odds else reasons.NO_MATCH
        if not best.is_consistent:
            return reasons.INCONSISTENT
        if np.linalg.eigvalsh(self.covariance()[:2, :2])[-1] > VAGUEST**2:
            return reasons.VAGUE
        if best.views > MEMORY:  # It has been the only one for long, so a later twin is no match.
            best.favour = max(best.favour, FIX + 2)
        return ""

    def covariance(self) -> Array:
        """Of the best hypothesis, in the robot's axes."""
        return self.hypotheses[0].filter.covariance(self._fitted.lasting_share)

    @staticmethod
    def _weight(hypothesis: Hypothesis) -> float:
        return hypothesis.log_odds + hypothesis.favour * min(max(hypothesis.log_odds / FIX, 0), 1)

    @staticmethod
    def _is_same(a: Hypothesis, b: Hypothesis) -> bool:
        return is_near(a.filter.pose, b.filter.pose, WINDOW)
