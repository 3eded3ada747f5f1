"""From a guess to a pose, with the evidence for and against it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.localization.landmarks import OUTLIERS, Landmarks, gather
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.camera import ViewCamera

KEYFRAME_REACH = 7.0
"""Metres within which a keyframe can speak for a pose."""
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
        if (landmarks := self._gather(guess, 300, margin=min(reach, 2))) is None:
            return None
        seen, grid = self.cells.seen, self.camera.intrinsics
        start = search(landmarks, seen, grid, reach)
        pose, information = refine(landmarks, start, seen, grid, (1.5, 1.2, 1.0, 0.8))
        evidence = self._evidence(landmarks, pose)
        return judged(guess @ pose, np.linalg.inv(information), evidence, self.trust)

    def polish(self, hypothesis: Hypothesis) -> Hypothesis:
        """A finer pose, from more points of the keyframes around the first one."""
        guess = hypothesis.map_from_view
        if (landmarks := self._gather(guess, 600, margin=0)) is None:
            return hypothesis
        blurs = (1.0, 0.8, 0.7, 0.7)
        pose, information = refine(
            landmarks, np.eye(4), self.cells.seen, self.camera.intrinsics, blurs
        )
        return judged(guess @ pose, np.linalg.inv(information), hypothesis.evidence, self.trust)

    def _gather(self, guess: Array, count: int, margin: float) -> Landmarks | None:
        near = [
            i for i in self.stored.nearest(guess[:3, 3], KEYFRAME_REACH) if i not in self.exclude
        ]
        if not near:
            return None
        return gather(
            self.stored, near[:3], guess, self.cells, self.camera.intrinsics, count, margin
        )

    def _evidence(self, landmarks: Landmarks, pose: Array) -> Array:
        """Mean log-likelihood, mean cosine, depth agreement, and how much of the image was used."""
        seen = self.cells.seen
        u, v, depth = self.camera.project(apply(invert(pose), landmarks.points))
        row, column = np.round(v).astype(int), np.round(u).astype(int)
        inside = np.flatnonzero(
            (row >= 0) & (row < seen.shape[0]) & (column >= 0) & (column < seen.shape[1])
        )
        used = inside[seen[row[inside], column[inside]]]
        row, column = row[used], column[used]
        weights = landmarks.weights[used] / max(landmarks.weights[used].sum(), 0.5 * len(u), 60)
        likelihood = np.log(landmarks.likelihood[used, row, column] + OUTLIERS)
        cosine = (landmarks.features[used] * self.cells.features[row, column]).sum(axis=1)
        error = np.log(depth[used]) - self.cells.log_depth[row, column]
        depth_agrees = np.exp(-((error - weights @ error) ** 2) / (2 * 0.15**2))
        width = math.log(max(len(np.unique(column)), 1))
        return np.array([weights @ likelihood, weights @ cosine, weights @ depth_agrees, width])
