"""From a guess to the pose under which the map looks most like an image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.geometry.transforms import distance, invert
from cmpr_ros.localization.landmarks import Landmarks, gather
from cmpr_ros.localization.likelihood import Quality, quality
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.projection import Grid, cells_of
from cmpr_ros.localization.similarity import Overlay
from cmpr_ros.mapping.stored_map import Map

KEYFRAME_REACH = 7.0
"""Metres within which a keyframe can speak for a pose."""
KEYFRAMES = 3
SETTLED = 0.5
"""Metres from a guess beyond which other points are in view."""


@dataclass(frozen=True)
class Fit:
    """A pose, with its 6x6 information in the view's axes."""

    map_from_view: Array
    information: Array
    quality: Quality


@dataclass(frozen=True)
class Fitter:
    """Fits one image's cells to the map."""

    stored: Map
    grid: Grid
    cells: ImageCells
    background: Array
    """The features that any look-alike puts on the image's cells."""
    exclude: Collection[int] = ()

    def fit(self, guess: Array) -> Fit | None:
        """The best pose within a few metres of a guess, or None if the map has nothing there."""
        if (landmarks := self._gather(guess)) is None:
            return None
        pose = guess @ search(landmarks, self.cells, self.grid)
        for _ in range(2):  # Each move brings other keyframes into play.
            if distance(pose, guess) > SETTLED and not (landmarks := self._gather(guess := pose)):
                return None
            found, information = refine(landmarks, invert(guess) @ pose, self.cells, self.grid)
            if distance(pose := guess @ found, guess) <= 2 * SETTLED:
                break
        return Fit(pose, information, self._quality(landmarks, found))

    def under_zooms(self, pose: Array, zooms: Sequence[float]) -> list[Quality]:
        """How well the same points fit near a pose, with the focal length times each factor."""
        fx, fy, cx, cy = self.grid
        fitters = [replace(self, grid=(fx * zoom, fy * zoom, cx, cy)) for zoom in zooms]
        if (landmarks := fitters[int(np.argmax(zooms))]._gather(pose)) is None:
            return []
        starts = [search(landmarks, self.cells, each.grid) for each in fitters]
        return [
            each._quality(landmarks, refine(landmarks, start, self.cells, each.grid, 10)[0])
            for each, start in zip(fitters, starts, strict=True)
        ]

    def _quality(self, landmarks: Landmarks, guess_from_view: Array) -> Quality:
        shape = self.cells.seen.shape
        rows, columns = cells_of(landmarks.points, invert(guess_from_view), self.grid, shape)
        overlay = Overlay(rows, columns, landmarks.features, landmarks.weights)
        return quality(overlay, self.cells, self.background)

    def _gather(self, guess: Array) -> Landmarks | None:
        """Each keyframe draws the pose towards itself. Weighed by nearness, those pulls cancel."""
        position = guess[:3, 3]
        if not (near := self.stored.nearest(position, KEYFRAME_REACH, self.exclude)[:KEYFRAMES]):
            return None
        squares = ((self.stored.positions[near] - position) ** 2).sum(axis=1)
        nearness = np.exp(2 * (squares[0] - squares) / KEYFRAME_REACH**2)
        shares = {i: share for i, share in zip(near, nearness.tolist(), strict=True) if share > 0.1}
        return gather(self.stored, shares, guess, self.cells.seen, self.grid)
