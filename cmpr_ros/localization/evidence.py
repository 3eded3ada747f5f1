"""What speaks for a fitted pose. A model's calibration weighs the parts."""

import math

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.localization.landmarks import Landmarks
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import CELL_TEMPERATURE

POINTS = 300
OUTLIERS = 0.3
"""A point's likelihood where it matches nothing. An even spread over the image is 1."""
ASIDE = 4
NEAR = 40.0
"""Metres within which a thing in the image should have points on it."""


def cell_evidence(
    landmarks: Landmarks, pose: Array, cells: ImageCells, camera: ViewCamera
) -> Array:
    """Likelihood, cosine, contrast, depth agreement, coverage and the log of the width used.

    Cosines run lower on a rig that the model has not met. The likelihood and the contrast do not,
    since they compare each point's cell with the image's other cells.
    """
    rows, columns = cells.seen.shape
    u, v, depth = camera.project(apply(invert(pose), landmarks.points))
    row, column = (
        np.round(v).astype(int).clip(0, rows - 1),
        np.round(u).astype(int).clip(0, columns - 1),
    )
    hit = np.zeros((rows, columns), np.uint8)
    hit[row, column] = 1
    expected = cells.seen & (cells.log_depth < math.log(NEAR))
    expected[: math.ceil(camera.intrinsics[3] - 1)] = False  # Many LiDARs end at the horizon.
    covered = cv2.dilate(hit, np.ones((3, 3), np.uint8))[expected].sum() / max(expected.sum(), 1)

    sample = landmarks.sample(POINTS)
    features, row, column = landmarks.features[sample], row[sample], column[sample]
    here, left, right = (
        np.einsum("ij,ij->i", features, cells.features[row, (column + shift).clip(0, columns - 1)])
        for shift in (0, -ASIDE, ASIDE)
    )
    others = cells.features[cells.seen][::2] / np.float32(CELL_TEMPERATURE)
    likelihood = np.exp(here / CELL_TEMPERATURE) / np.exp(features @ others.T).mean(axis=1)
    error = np.log(depth[sample]) - cells.log_depth[row, column]
    depth_agrees = np.exp(-((error - error.mean()) ** 2) / (2 * 0.15**2))
    means = np.mean(
        [np.log(likelihood + OUTLIERS), here, here - (left + right) / 2, depth_agrees], axis=1
    )
    return np.array([*means, covered, math.log(np.count_nonzero(hit.any(axis=0)))])
