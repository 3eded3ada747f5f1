"""From a guess to a pose, with the evidence for and against it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.transforms import apply, distance, invert
from cmpr_ros.localization.drawing import ONE_PLACE, Drawing
from cmpr_ros.localization.evidence import Quality, evidence_of, quality
from cmpr_ros.localization.landmarks import Landmarks, gather
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.projection import Grid
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.camera import ViewCamera

KEYFRAME_REACH = 7.0
"""Metres within which a keyframe can speak for a pose."""
ENCLOSURE = 15.0
KEYFRAMES, KEYFRAME_SPREAD = 3, 3.5
ROUNDS, SETTLED = 3, 0.3
MOVED = 0.5
"""Metres from a guess beyond which other points are in view."""
DRAWN = 300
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
    enclosed: bool = True
    """Whether there are keyframes on opposite sides of it."""
    alone: bool = False
    """Whether it rests on the cells of one keyframe."""


def judged(
    map_from_view: Array,
    covariance: Array,
    evidence: Array,
    trust: Trust,
    around: Array,
    alone: bool = False,
) -> Hypothesis:
    """A hypothesis by the model's calibration. Before that, the first evidence is its odds.

    `around` holds the positions of the keyframes near it.
    """
    scale = np.repeat([trust.position_scale, trust.angle_scale], 3)
    log_odds = evidence @ trust.weights + trust.bias if trust.weights else evidence[0]
    offsets = (around - map_from_view[:3, 3])[:, :2]
    enclosed = bool((offsets @ offsets.T < 0).any())
    return Hypothesis(
        map_from_view,
        covariance * np.outer(scale, scale),
        evidence,
        float(log_odds),
        enclosed,
        alone,
    )


def unverified(stored: Map, match: Match, trust: Trust, exclude: Collection[int]) -> Hypothesis:
    """For a model without cells, the match is the pose and its score is all the evidence."""
    pose = match.map_from_view(stored)
    around = stored.positions[stored.nearest(pose[:3, 3], ENCLOSURE, exclude)]
    return judged(pose, np.diag(COARSE_SIGMA**2), np.array([match.score]), trust, around)


@dataclass(frozen=True)
class Fit:
    """A pose that was refined from a guess, by the landmarks of some keyframes."""

    guess: Array
    guess_from_view: Array
    information: Array
    quality: Quality
    keyframes: list[int]

    @property
    def map_from_view(self) -> Array:
        """The pose."""
        return self.guess @ self.guess_from_view


@dataclass(frozen=True)
class Verifier:
    """Fits one image's cells to the map."""

    stored: Map
    camera: ViewCamera
    """One pixel for each cell."""
    trust: Trust
    cells: ImageCells
    matches: list[Match]
    """The re-ranked shortlist, best first."""
    usual: Array
    """The features that it puts on the image's cells."""
    exclude: Collection[int] = ()

    def fit(self, guess: Array) -> Fit | None:
        """The best pose near a guess, or None if the map has nothing there."""
        landmarks, keyframes = self._gather(guess)
        if landmarks is None:
            return None
        start = search(landmarks, self.cells, self._grid)
        if distance(start, np.eye(4)) > MOVED:
            return self._polish(guess @ start)
        return self._refined(guess, start, landmarks, keyframes)

    def settle(self, fit: Fit) -> Fit:
        """Refine a pose until it stays put, since each move brings other keyframes into play."""
        for _ in range(ROUNDS):
            if distance(fit.guess, fit.map_from_view) < SETTLED:
                break
            fit = self._polish(fit.map_from_view) or fit
        return fit

    def judge(self, fit: Fit, others: list[Fit]) -> Hypothesis:
        """A pose with its evidence. The image's fits at other places are its rivals."""
        pose = fit.map_from_view
        scores = np.array([match.score for match in self.matches])
        keyframes = [match.keyframe for match in self.matches]
        apart = np.linalg.norm(self.stored.positions[keyframes] - pose[:3, 3], axis=1)
        score = scores.max(where=apart < KEYFRAME_REACH, initial=scores[-1])
        rivals = [f.quality for f in others if distance(f.map_from_view, pose) > ONE_PLACE]
        found = evidence_of(score, fit.quality, scores[apart > ONE_PLACE].tolist(), rivals)
        around = self.stored.positions[self.stored.nearest(pose[:3, 3], ENCLOSURE, self.exclude)]
        covariance, alone = np.linalg.inv(fit.information), len(fit.keyframes) == 1
        return judged(pose, covariance, found, self.trust, around, alone)

    @property
    def _grid(self) -> Grid:
        return self.camera.intrinsics

    def _polish(self, guess: Array) -> Fit | None:
        landmarks, keyframes = self._gather(guess)
        return self._refined(guess, np.eye(4), landmarks, keyframes) if landmarks else None

    def _refined(
        self, guess: Array, start: Array, landmarks: Landmarks, keyframes: list[int]
    ) -> Fit:
        pose, information = refine(landmarks, start, self.cells, self._grid)
        sample = landmarks.sample(DRAWN)
        u, v, _ = self.camera.project(apply(invert(pose), landmarks.points[sample]))
        rows = np.round(v).astype(int).clip(0, self.camera.height - 1)
        columns = np.round(u).astype(int).clip(0, self.camera.width - 1)
        drawing = Drawing(rows, columns, landmarks.features[sample], np.ones(DRAWN))
        return Fit(guess, pose, information, quality(drawing, self.cells, self.usual), keyframes)

    def _gather(self, guess: Array) -> tuple[Landmarks | None, list[int]]:
        """Each keyframe draws the pose towards itself. Weighed by nearness, those pulls cancel."""
        position = guess[:3, 3]
        if not (near := self.stored.nearest(position, KEYFRAME_REACH, self.exclude)[:KEYFRAMES]):
            return None, []
        squares = ((self.stored.positions[near] - position) ** 2).sum(axis=1)
        nearness = np.exp((squares[0] - squares) / (2 * KEYFRAME_SPREAD**2))
        shares = {i: share for i, share in zip(near, nearness.tolist(), strict=True) if share > 0.1}
        return gather(self.stored, shares, guess, self.cells.seen, self._grid), list(shares)
