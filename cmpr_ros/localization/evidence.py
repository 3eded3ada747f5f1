"""What speaks for a fitted pose. A model's calibration weighs the parts."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.localization.landmarks import Landmarks
from cmpr_ros.localization.retrieval import Match
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import CELL_TEMPERATURE

POINTS = 300
OUTLIERS = 0.3
"""A point's likelihood where it matches nothing. An even spread over the image is 1."""
RIVALS, ELSEWHERE = 5, 20.0
MOST_LEAD = 0.12
"""A longer lead may only mean that the map has no other street of the kind."""


def lead(score: float, position: Array, matches: list[Match], stored: Map) -> float:
    """By how much a score beats the best matches elsewhere.

    They show what this image gets from a wrong place, in a map of this size.
    """
    apart = np.linalg.norm(stored.positions[[m.keyframe for m in matches]] - position, axis=1)
    rivals = [m.score for m, metres in zip(matches, apart, strict=True) if metres > ELSEWHERE]
    return min(score - float(np.mean(rivals[:RIVALS])), MOST_LEAD) if rivals else 0.0


def cell_evidence(
    landmarks: Landmarks, pose: Array, cells: ImageCells, camera: ViewCamera
) -> Array:
    """The cells' likelihood and correlation, and the log of the width that they span.

    A plain cosine would favour bland scans, which are a little like every image. The likelihood
    compares each point's cell with the image's others, and the correlation counts only what varies.
    """
    rows, columns = cells.seen.shape
    sample = landmarks.sample(POINTS)
    u, v, _ = camera.project(apply(invert(pose), landmarks.points[sample]))
    row = np.round(v).astype(int).clip(0, rows - 1)
    column = np.round(u).astype(int).clip(0, columns - 1)
    scan, image = landmarks.features[sample], cells.features[row, column]

    others = cells.features[cells.seen][::2] / np.float32(CELL_TEMPERATURE)
    here = np.einsum("ij,ij->i", scan, image) / CELL_TEMPERATURE
    likelihood = np.exp(here) / np.exp(scan @ others.T).mean(axis=1)
    scan, image = scan - scan.mean(axis=0), image - image.mean(axis=0)
    correlation = np.vdot(scan, image) / (np.linalg.norm(scan) * np.linalg.norm(image) + 1e-6)
    width = len(np.unique(column))
    return np.array([np.log(likelihood + OUTLIERS).mean(), correlation, math.log(width)])
