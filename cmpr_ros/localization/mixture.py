"""A Gaussian sum over the robot's pose, with one more hypothesis: that it is not on the map."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.likelihood import Likelihood
from cmpr_ros.geometry.transforms import distance, invert
from cmpr_ros.localization import reasons
from cmpr_ros.localization.ego_motion import Continuity
from cmpr_ros.localization.kalman import OUTLIERS, PoseFilter, Step, adjoint
from cmpr_ros.localization.look_alikes import LookAlikeLevel, runner_up
from cmpr_ros.localization.measurement import Measurement, Observation, is_near
from cmpr_ros.localization.novelty import Novelty
from cmpr_ros.localization.pose_search import WINDOW
from cmpr_ros.localization.similarity import ONE_PLACE

HYPOTHESES = 4
FIX = math.log(99)
"""The log-odds of a fix: it holds 99% of the probability."""
MEMORY = 6.0
"""Views over which evidence beyond twice a fix's fades."""
WORST = -4.0
"""A right place can look as bad as any, behind a lorry. So one view's log-likelihood is bounded."""
SUPPORT = 1.0
"""The log-likelihood ratio from which an image speaks for its pose."""
RECENT = 3.0
"""Innovations or scores that are averaged for a test."""
GATE = 11.3
"""The chi-square of three degrees of freedom that one innovation in a hundred exceeds."""
CUTS = (Continuity.CUT, Continuity.PARTLY_CUT)
VAGUEST = 2.0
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
    level: float = 0.0
    """By how much its camera's look-alikes score higher than usual."""

    def of_body(self, measurement: Measurement) -> tuple[Array, Array]:
        """A measurement as the robot's pose and covariance."""
        carry = adjoint(self.body_from_view)
        pose = measurement.map_from_view @ invert(self.body_from_view)
        return pose, carry @ measurement.covariance @ carry.T


class Hypothesis:
    """One path of the robot, with its log-odds against not being on the map."""

    def __init__(
        self, measurement: Measurement, view: View, birth: float, favour: float, fitted: Likelihood
    ) -> None:
        self.filter, self._fitted = PoseFilter(*view.of_body(measurement), view.camera), fitted
        self._reckoned = self._supported_at = self.filter.pose
        self._of_image, self._of_map = Novelty(fitted.view_length), Novelty(fitted.view_length)
        self._of_map.count(self._reckoned, view.body_from_view, view.width)
        self.views, _ = self._of_image.count(self._reckoned, view.body_from_view, view.width)
        """How many independent ones it rests on."""
        self.log_odds = (
            birth + favour + fitted.ratio(measurement.score - view.level, fitted.look_alike)
        )
        self.favour = favour
        """The log of its prior over any other's. Unlike evidence, it does not fade."""
        self.latest: Measurement | None = measurement
        self.has_been_fix = self._is_coasting = self.looks_lost = False
        """Whether the latest image is likelier at an unrelated place."""
        self.images, self.is_consistent = 1, True
        self.is_confirmed = True
        """Whether the latest image gave a pose within the gate, and a recent one supported it."""
        self._mean_innovation = np.zeros(3)
        self.advantage = 0.0
        """By how much its recent scores beat those of the best hypothesis."""

    def predict(self, step: Step) -> None:
        """Move on."""
        self._reckoned = self._reckoned @ self.filter.predict(step)
        self._is_coasting = step.before_from_now is None and step.seconds != 0

    def update(self, measurement: Measurement | None, view: View) -> None:
        """Weigh an image, and take its pose in."""
        if view.continuity is Continuity.CUT and self.has_been_fix:
            # The robot is as likely to have been carried off as not, and its view is new again.
            self.log_odds, self._of_image = min(self.log_odds, 0), Novelty(self._fitted.view_length)
        new, first = self._of_image.count(self._reckoned, view.body_from_view, view.width)
        self.latest, waited = measurement, min(view.seconds, 1)
        ratio = unrelated = WORST / 8
        self.is_confirmed = False
        if measurement:
            misfit = self._take_in(measurement, view, new, waited)
            ratio, unrelated = (
                max(self._fitted.ratio(measurement.score - view.level, wrong) - misfit, WORST)
                for wrong in (self._fitted.look_alike, self._fitted.unrelated)
            )
        self.looks_lost = unrelated < 0
        # A pose that sticks while the robot moves is judged by the same part of the map again.
        new_in_map, _ = self._of_map.count(self.filter.pose, view.body_from_view, view.width)
        if view.continuity in (Continuity.CUT, Continuity.UNKNOWN) or not self.is_consistent:
            self.reopen()
        if self.log_odds > FIX:  # Look-alikes are ruled out. It is wrong only if it has been lost.
            ratio = max(ratio, min(unrelated, 0))
        again = max((min(new, new_in_map) if ratio > 0 else new) - first, 0)
        # Looking clearly wrong counts on the spot too, or a carried robot would keep its fix.
        still = max((1 if view.continuity in CUTS else waited) - new, 0)
        fading = (first + again) * max(self.log_odds - 2 * FIX, 0) / MEMORY
        self.log_odds += (
            first * unrelated + again * ratio + still * min(unrelated - WORST / 2, 0) - fading
        )
        self.views, self.images = self.views + new, self.images + 1

    def reopen(self) -> None:
        """Let go of old evidence, so that the next images decide."""
        self.log_odds, self.favour, self.has_been_fix = (
            min(self.log_odds, FIX + 1),
            min(self.favour, 0),
            False,
        )

    def _take_in(self, measurement: Measurement, view: View, new: float, waited: float) -> float:
        """Update the filter. Gives the log-likelihood that the innovation costs."""
        pose, covariance = view.of_body(measurement)
        innovation = self.filter.innovation(pose, covariance)
        self._test(innovation, min(max(2 * new, waited), 1))
        ratio = self._fitted.ratio(measurement.score - view.level, self._fitted.look_alike)
        if ratio > SUPPORT:
            self._supported_at = self._reckoned
        # A pose that a look-alike would give as well may be one, and must not drag the filter.
        # With nothing to measure its motion, the filter has only the poses to learn its speed by.
        weight = math.exp(min(ratio - SUPPORT, 0)) * (1 if self._is_coasting else new)
        self.filter.update(pose, covariance, view.camera, weight)
        square = max(float(innovation @ innovation), 3)
        unsupported = distance(self._reckoned, self._supported_at) / self._fitted.view_length
        self.is_confirmed = square < GATE and unsupported < 2
        return (OUTLIERS + 3) / 2 * math.log((OUTLIERS + square) / (OUTLIERS + 3))

    def _test(self, innovation: Array, new: float) -> None:
        """Innovations that keep to one side show that the motion's model no longer holds."""
        self._mean_innovation += new / RECENT * (innovation.clip(-4, 4) - self._mean_innovation)
        square = RECENT * self._mean_innovation @ self._mean_innovation
        was, self.is_consistent = self.is_consistent, bool(square < GATE)
        if was and not self.is_consistent:
            self.filter.doubt_scales()


class Mixture:
    """Call `predict`, then `update`, for each image of any camera."""

    def __init__(self, fitted: Likelihood, keyframes: int) -> None:
        self._fitted, self.hypotheses = fitted, list[Hypothesis]()
        self._levels: dict[str, LookAlikeLevel] = {}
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
        level = self._levels.setdefault(view.camera, LookAlikeLevel(self._fitted.runner_up))
        second = runner_up([*observation.predicted, *observation.new])
        # One that scores as a right place does is a twin, and says nothing of look-alikes.
        if second and self._fitted.ratio(second.score, self._fitted.look_alike) < SUPPORT:
            level.add(second.score)
        # A much lower level only means that the map is too small to have look-alikes.
        view = replace(view, level=max(level.offset, -self._fitted.look_alike.sigma))
        for hypothesis, measurement in zip(self.hypotheses, observation.predicted, strict=True):
            # A fit that starts from the prediction can stop at a lesser peak beside the true one.
            pose = hypothesis.filter.pose @ view.body_from_view
            near = [m for m in observation.new if is_near(m.map_from_view, pose, 1.5 * WINDOW)]
            options = [*filter(None, [measurement]), *near]
            hypothesis.update(max(options, key=lambda m: m.score, default=None), view)
        self._compare_along_the_street()
        born = [
            Hypothesis(m, view, self._birth, favour(view.of_body(m)[0]), self._fitted)
            for m in (*observation.new, *observation.predicted)
            if m
        ]
        if self.best and self.best.log_odds > FIX:  # The scales are the robot's, wherever it is.
            for each in born:
                each.filter.scales = self.best.filter.scales
        kept: list[Hypothesis] = []
        # The older of two keeps its filter, unless the images have turned against that.
        older = sorted(self.hypotheses, key=lambda h: -h.log_odds)
        sound = [h for h in older if h.log_odds > self._birth]
        born.sort(key=lambda h: -h.log_odds)
        for each in (*sound, *born, *(h for h in older if h not in sound)):
            same = next((other for other in kept if self._is_same(each, other)), None)
            if same is None:
                kept.append(each)
            else:
                same.log_odds = max(same.log_odds, each.log_odds)
                same.favour = max(same.favour, each.favour)
        kept.sort(key=lambda h: -self._weight(h))
        # One that has sunk to where it would be born again is not worth following.
        floor = min(self._birth + WORST, kept[0].log_odds) if kept else 0
        floor = max(floor, self._birth + 1) if kept and kept[0].log_odds > FIX else floor
        self.hypotheses = [h for h in kept if h.log_odds >= floor][:HYPOTHESES]

    def doubt(self, vaguest: float = VAGUEST) -> str:
        """Why the best hypothesis is no fix, if it is none."""
        if (best := self.best) is None or best.log_odds < FIX:
            return reasons.NO_MATCH
        # Ordinary look-alikes are what "not on the map" stands for, and do not count twice.
        others = [h for h in self.hypotheses[1:] if h.log_odds > FIX / 2]
        if best.has_been_fix:  # One image does not outweigh all that a fix rests on.
            others = [h for h in others if h.images > 1]
        if others and np.logaddexp.reduce([*map(self._weight, others)]) > self._weight(best) - FIX:
            return reasons.AMBIGUOUS
        if any(map(self._overtakes, self.hypotheses[1:])):
            return reasons.AMBIGUOUS
        if not best.is_consistent:
            return reasons.INCONSISTENT
        if np.linalg.eigvalsh(self.covariance()[:2, :2])[-1] > vaguest**2:
            return reasons.VAGUE
        best.has_been_fix = True
        if best.views > MEMORY:  # It has been the only one for long, so a later twin is no match.
            best.favour = max(best.favour, FIX + 2)
        return ""

    def _compare_along_the_street(self) -> None:
        """Old evidence speaks for a street. Only recent images tell where on it the robot is."""
        if (best := self.best) is None:
            return
        best.advantage = 0.0
        for each in self.hypotheses[1:]:
            if each.latest and best.latest:
                each.advantage += (each.latest.score - best.latest.score - each.advantage) / RECENT
        if any(map(self._overtakes, self.hypotheses[1:])):
            best.reopen()

    def _overtakes(self, other: Hypothesis) -> bool:
        near = is_near(other.filter.pose, self.hypotheses[0].filter.pose, ONE_PLACE)
        return (
            near
            and other.latest is not None
            and other.advantage > self._fitted.look_alike.sigma / 2
        )

    def covariance(self) -> Array:
        """Of the best hypothesis, in the robot's axes."""
        return self.hypotheses[0].filter.covariance(self._fitted.lasting_share)

    @staticmethod
    def _weight(hypothesis: Hypothesis) -> float:
        return hypothesis.log_odds + hypothesis.favour * min(max(hypothesis.log_odds / FIX, 0), 1)

    @staticmethod
    def _is_same(a: Hypothesis, b: Hypothesis) -> bool:
        return is_near(a.filter.pose, b.filter.pose, WINDOW)
