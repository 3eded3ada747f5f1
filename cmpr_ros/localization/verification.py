"""From a guess to a pose, with the evidence for and against it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.transforms import distance
from cmpr_ros.localization.evidence import cell_evidence
from cmpr_ros.localization.landmarks import Landmarks, gather
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.camera import ViewCamera

KEYFRAME_REACH = 7.0
"""Metres within which a keyframe can speak for a pose."""
ENCLOSURE = 15.0
KEYFRAMES, KEYFRAME_SPREAD = 3, 3.5
STEPS, ROUNDS, SETTLED = 5, 3, 0.3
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


def judged(
    map_from_view: Array, covariance: Array, evidence: Array, trust: Trust, around: Array
) -> Hypothesis:
    """A hypothesis by the model's calibration. Before that, the first evidence is its odds.

    `around` holds the positions of the keyframes near it.
    """
    scale = np.repeat([trust.position_scale, trust.angle_scale], 3)
    log_odds = evidence @ trust.weights + trust.bias if trust.weights else evidence[0]
    offsets = (around - map_from_view[:3, 3])[:, :2]
    enclosed = bool((offsets @ offsets.T < 0).any())
    return Hypothesis(
        map_from_view, covariance * np.outer(scale, scale), evidence, float(log_odds), enclosed
    )


def unverified(stored: Map, match: Match, trust: Trust) -> Hypothesis:
    """For a model without cells, the match is the pose and its score is all the evidence."""
    pose = match.map_from_view(stored)
    around = stored.positions[stored.nearest(pose[:3, 3], ENCLOSURE)]
    return judged(pose, np.diag(COARSE_SIGMA**2), np.array([match.score]), trust, around)


@dataclass(frozen=True)
class Verifier:
    """Fits one image's cells to the map."""

    stored: Map
    camera: ViewCamera
    """One pixel for each cell."""
    trust: Trust
    cells: ImageCells
    rescore: Callable[[list[int], Array], list[Match]]
    """Gives the re-ranked matches of some keyframes, facing the way of a pose."""
    exclude: Collection[int] = ()

    def verify(self, guess: Array, reach: float) -> Hypothesis | None:
        """The best pose within `reach` metres of a guess, or None if the map has nothing there."""
        if (landmarks := self._gather(self._shares(guess), guess)) is None:
            return None
        return self.polish(guess @ search(landmarks, self.cells, self.camera.intrinsics, reach))

    def polish(self, guess: Array) -> Hypothesis | None:
        """The best pose close to a guess, by the keyframes around it."""
        if (landmarks := self._gather(shares := self._shares(guess), guess)) is None:
            return None
        step, information = refine(landmarks, np.eye(4), self.cells, self.camera.intrinsics, STEPS)
        score = self.rescore(list(shares), guess @ step)[0].score
        evidence = np.append(cell_evidence(landmarks, step, self.cells, self.camera), score)
        around = self.stored.positions[self._near(guess, ENCLOSURE)]
        return judged(guess @ step, np.linalg.inv(information), evidence, self.trust, around)

    def settle(self, hypothesis: Hypothesis) -> Hypothesis:
        """Polish a pose until it stays put, since each move brings other keyframes into play."""
        for _ in range(ROUNDS):
            before = hypothesis.map_from_view
            hypothesis = self.polish(before) or hypothesis
            if distance(before, hypothesis.map_from_view) < SETTLED:
                break
        return hypothesis

    def _shares(self, guess: Array) -> dict[int, float]:
        """Each keyframe draws the pose towards itself. Weighed by nearness, those pulls cancel."""
        position = guess[:3, 3]
        near = self._near(guess, KEYFRAME_REACH)[:KEYFRAMES]
        squares = ((self.stored.positions[near] - position) ** 2).sum(axis=1)
        shares = np.exp((squares[:1] - squares) / (2 * KEYFRAME_SPREAD**2))
        return {i: share for i, share in zip(near, shares.tolist(), strict=True) if share > 0.1}

    def _near(self, pose: Array, radius: float) -> list[int]:
        return [i for i in self.stored.nearest(pose[:3, 3], radius) if i not in self.exclude]

    def _gather(self, shares: dict[int, float], guess: Array) -> Landmarks | None:
        return (
            gather(self.stored, shares, guess, self.cells.seen, self.camera.intrinsics)
            if shares
            else None
        )
