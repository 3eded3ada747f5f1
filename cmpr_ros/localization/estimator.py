"""One run of one robot: from its motion and its images to a fix, or the reason for none."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode
from cmpr_ros.encoding.model import Model
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import invert, levelled
from cmpr_ros.localization import reasons
from cmpr_ros.localization.ego_motion import Continuity, EgoMotion, Motion
from cmpr_ros.localization.fitting import KEYFRAME_REACH
from cmpr_ros.localization.lens_check import LensCheck
from cmpr_ros.localization.measurement import Observation, Search, measure
from cmpr_ros.localization.mixture import FIX, VAGUEST, Mixture, View
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Candidate, Result
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.localization.visual_odometry import VisualOdometry
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.image_view import ImageView

LONGEST_PAUSE = 2.0
"""Seconds without an image, after which the robot may be anywhere."""


class Estimator:
    """The filter's frame, the body, is the robot's, levelled."""

    def __init__(self, stored: Map, model: Model, top_k: int, prior: Prior | None) -> None:
        self._map, self._model, self._top_k, self.prior = stored, model, top_k, prior
        self._mixture, self._motion = Mixture(model.manifest.likelihood, len(stored)), EgoMotion()
        self._steps: dict[str, VisualOdometry] = defaultdict(
            lambda: VisualOdometry(model.manifest.camera)
        )
        self._lenses: dict[str, LensCheck] = defaultdict(LensCheck)
        # The papers' models can say no more than which keyframe is the nearest.
        self._vaguest = VAGUEST if model.manifest.method == "default" else math.inf
        self._confirmed: dict[str, int] = {}
        """When each camera last bore a fix out."""

    def is_restart(self, camera: str, stamp: int) -> bool:
        """Whether an image belongs to another run."""
        return self._motion.is_restart(camera, stamp, LONGEST_PAUSE)

    def add(
        self,
        image: ImageView,
        code: ImageCode | None,
        stamp: int,
        odom_from_base: Array | None,
        exclude: Collection[int],
    ) -> Result:
        """Take an image in. A blank one has no code."""
        camera = image.image.camera
        of_camera = camera.base_from_camera is None
        base_from_body = image.robot_from_view if of_camera else levelled(camera.up)
        body_from_view = invert(base_from_body) @ image.robot_from_view
        odom_from_body = None if odom_from_base is None else odom_from_base @ base_from_body
        motion = self._move(image, code, stamp, body_from_view, odom_from_body)
        view = View(camera.name, body_from_view, image.width, motion.seconds, motion.continuity)

        matches, fault = [], motion.fault if code else reasons.BLANK
        if code:
            observation = self._measure(code, body_from_view, exclude, bool(fault))
            if not fault:
                self._mixture.update(observation, view, self._favour)
                fault = self._lens_fault(camera.name, observation)
            matches = self._ranked(observation.matches, body_from_view, exclude)
        reason = self._verdict(view, stamp, fault, odom_from_base is not None)

        view_from_base = invert(image.robot_from_view)
        candidates = tuple(
            Candidate(m.keyframe, m.score, m.map_from_view(self._map) @ view_from_base)
            for m in matches[: self._top_k]
        )
        fault = fault or self._scale_fault()
        result = Result(stamp, candidates, None, None, reason, of_camera, camera.name, fault)
        if reason or (best := self._mixture.best) is None:
            return result
        turn = np.kron(np.eye(2), best.filter.pose[:3, :3])
        covariance = turn @ self._mixture.covariance() @ turn.T
        pose = best.filter.pose @ invert(base_from_body)
        return replace(result, pose=pose, covariance=(covariance + covariance.T) / 2)

    def _move(
        self,
        image: ImageView,
        code: ImageCode | None,
        stamp: int,
        body_from_view: Array,
        odom_from_body: Array | None,
    ) -> Motion:
        """Predict every hypothesis at an image's time."""
        name, seen = image.image.camera.name, None
        if code and code.cells:
            expected = self._motion.expected(name, stamp, odom_from_body)
            seen = self._steps[name].step(
                image.rgba, code.cells.log_depth, body_from_view, expected
            )
        else:
            self._steps.pop(name, None)
        motion = self._motion.advance(name, stamp, odom_from_body, seen)
        self._mixture.predict(motion.step)
        if self.prior and motion.step.before_from_now is not None:
            self.prior = self.prior.widened(math.hypot(*motion.step.before_from_now[:3, 3]))
        return motion

    def _measure(
        self, code: ImageCode, body_from_view: Array, exclude: Collection[int], unused: bool
    ) -> Observation:
        predicted = [h.filter.pose @ body_from_view for h in self._mixture.hypotheses]
        favoured = (
            [i for i in self.prior.keyframes(self._map) if i not in exclude] if self.prior else []
        )
        places = 2 if self._confirmed else max(5 - len(predicted), 3)
        search = Search(predicted, 0 if unused else places, favoured, exclude)
        return measure(self._map, self._model, code, search, self._top_k)

    def _favour(self, map_from_body: Array) -> float:
        keyframes = max(len(self._map), self._model.manifest.likelihood.keyframes)
        return self.prior.favour(self._map, map_from_body, keyframes) if self.prior else 0.0

    def _verdict(self, view: View, stamp: int, fault: str, has_odometry: bool) -> str:
        """Why there is no fix after an image, if there is none."""
        self._confirmed.pop(view.camera, None)
        if (doubt := self._mixture.doubt(self._vaguest)) or (best := self._mixture.best) is None:
            return fault or doubt
        if fault or not best.is_confirmed:  # A camera that fails leaves the fix to the others.
            lasts = any(abs(stamp - at) < SECOND / 2 for at in self._confirmed.values())
            return "" if lasts else fault or reasons.UNCONFIRMED
        if view.continuity is not Continuity.FOLLOWS and best.looks_lost:
            return reasons.UNCONFIRMED
        if has_odometry and best.images == 1 and not view.seconds and len(self._steps) == 1:
            return reasons.UNCHECKED
        self._confirmed[view.camera], self.prior = stamp, None
        return ""

    def _lens_fault(self, camera: str, observation: Observation) -> str:
        check, best = self._lenses[camera], self._mixture.best
        if (
            best
            and best.latest
            and best.log_odds > 0
            and observation.fitter
            and not check.is_settled
        ):
            check.add(observation.fitter, best.latest.map_from_view, best.log_odds > FIX)
        return check.fault

    def _scale_fault(self) -> str:
        best = self._mixture.best
        scale = best.filter.scales[0] if best and best.log_odds > 0 else 1.0
        return reasons.SCALE.format(1 / scale) if abs(math.log(scale)) > 0.2 else ""

    def _ranked(
        self, matches: list[Match], body_from_view: Array, exclude: Collection[int]
    ) -> list[Match]:
        """Look-alikes that beat the place which earlier images point to come last."""
        if (best := self._mixture.best) is None:
            return matches
        position = (best.filter.pose @ body_from_view)[:3, 3]
        near = self._map.nearest(position, KEYFRAME_REACH, exclude)[
            : 2 if best.images > 1 else None
        ]
        first = next((i for i, match in enumerate(matches) if match.keyframe in near), 0)
        return matches[first:] + matches[:first]
