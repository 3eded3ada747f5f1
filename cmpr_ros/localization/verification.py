"""From a guess to a pose, with the evidence for and against it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.localization.landmarks import Landmarks, gather
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.camera import ViewCamera

KEYFRAME_REACH = 7.0
"""Metres within which a keyframe can speak for a pose."""
KEYFRAMES, KEYFRAME_SPREAD = 3, 2.2
STEPS = 5
ASIDE = 4
COARSE_SIGMA = np.array([3.0, 3.0, 0.7, 0.035, 0.035, 0.2])
"""Standard deviations of a keyframe taken for the pose."""


@dataclass(frozen=True)
class Hypothesis:
    """Where the camera may be."""

    map_from_view: Array
    covariance: Array
    """6x6 over shifts along and turns about the view's axes."""
    evidence: Array
    log_odds: float
    """That the place is right."""


def judged(map_from_view: Array, covariance: Array, evidence: Array, trust: Trust) -> Hypothesis:
    """A hypothesis by the model's calibration. Before that, the first evidence is its odds."""
    scale = np.repeat([trust.position_scale, trust.angle_scale], 3)
    log_odds = evidence @ trust.weights + trust.bias if trust.weights else evidence[0]
    return Hypothesis(map_from_view, covariance * np.outer(scale, scale), evidence, float(log_odds))


def unverified(stored: Map, match: Match, trust: Trust) -> Hypothesis:
    """For a model without cells, the match is the pose and its score is all the evidence."""
    return judged(
        match.map_from_view(stored), np.diag(COARSE_SIGMA**2), np.array([match.score]), trust
    )


@dataclass(frozen=True)
class Verifier:
    """Fits one image's cells to the map."""

    stored: Map
    camera: ViewCamera
    """One pixel for each cell."""
    trust: Trust
    cells: ImageCells
    exclude: Collection[int] = ()

    def verify(self, guess: Array, reach: float) -> Hypothesis | None:
        """The best pose within `reach` metres of a guess, or None if the map has nothing there."""
        if (landmarks := self._gather(guess)) is None:
            return None
        guess = guess @ search(landmarks, self.cells, self.camera.intrinsics, reach)
        return self.polish(guess)

    def polish(self, guess: Array) -> Hypothesis | None:
        """The best pose close to a guess, by the keyframes around it."""
        if (landmarks := self._gather(guess)) is None:
            return None
        pose, information = refine(landmarks, np.eye(4), self.cells, self.camera.intrinsics, STEPS)
        return judged(
            guess @ pose, np.linalg.inv(information), self._evidence(landmarks, pose), self.trust
        )

    def _gather(self, guess: Array) -> Landmarks | None:
        """Each keyframe draws the pose towards itself. Weighed by nearness, those pulls cancel."""
        position = guess[:3, 3]
        near = [i for i in self.stored.nearest(position, KEYFRAME_REACH) if i not in self.exclude][
            :KEYFRAMES
        ]
        if not near:
            return None
        distances = np.linalg.norm(self.stored.positions[near] - position, axis=1)
        shares = np.exp((distances[0] ** 2 - distances**2) / (2 * KEYFRAME_SPREAD**2))
        used = {i: share for i, share in zip(near, shares.tolist(), strict=True) if share > 0.05}
        return gather(self.stored, used, guess, self.cells.seen, self.camera.intrinsics)

    def _evidence(self, landmarks: Landmarks, pose: Array) -> Array:
        """What speaks for a pose. The calibration weighs the parts."""
        cells = self.cells
        u, v, depth = self.camera.project(apply(invert(pose), landmarks.points))
        row = np.round(v).astype(int).clip(0, cells.seen.shape[0] - 1)
        column = np.round(u).astype(int).clip(0, cells.seen.shape[1] - 1)
        cosines = np.einsum("ij,ij->i", landmarks.features, cells.features[row, column])
        # Road matches road anywhere. What counts is matching here better than a little aside.
        aside = (
            cells.features[row, (column + shift).clip(0, cells.seen.shape[1] - 1)]
            for shift in (-ASIDE, ASIDE)
        )
        contrast = cosines - np.einsum("ij,ij->i", landmarks.features, np.add(*aside)) / 2
        error = np.log(depth) - cells.log_depth[row, column]
        depth_agrees = np.exp(-((error - landmarks.weights @ error) ** 2) / (2 * 0.15**2))
        # Near things in the image should have points on them, from the LiDAR's top beam down.
        hit = np.zeros(cells.seen.shape, np.uint8)
        hit[row, column] = 1
        expected = cells.seen & (cells.log_depth < math.log(40))
        expected[: math.ceil(self.camera.intrinsics[3] - 1)] = False
        covered = np.count_nonzero(cv2.dilate(hit, np.ones((3, 3), np.uint8))[expected]) / max(
            np.count_nonzero(expected), 1
        )
        weighted = [landmarks.weights @ values for values in (cosines, contrast, depth_agrees)]
        return np.array(
            [cosines.mean(), *weighted, covered, math.log(np.count_nonzero(hit.any(axis=0)))]
        )
