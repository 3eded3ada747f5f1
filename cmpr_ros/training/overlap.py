"""DXPR's geometry: aligning the scale of camera depth, and how much two depth views share."""

import math

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.training.config import DxprSettings
from cmpr_ros.views.camera import ViewCamera

SCALES = (0.3, 2.0)
STRIDE = 4
GOLDEN = (math.sqrt(5) - 1) / 2


def agree(depth: Array, reference: Array, settings: DxprSettings) -> Array:
    """Where a depth lies within a tolerance that grows with the distance."""
    return np.abs(depth - reference) <= np.maximum(
        settings.tolerance, settings.relative_tolerance * reference
    )


def align_scale(camera_depth: Array, lidar_depth: Array, settings: DxprSettings) -> float:
    """The factor for the camera's depth that gives the most inliers."""
    both = (camera_depth > 0) & (lidar_depth > 0)
    estimated, measured = camera_depth[both], lidar_depth[both]

    def inliers(scale: float) -> int:
        return int(np.count_nonzero(agree(scale * estimated, measured, settings)))

    # Far from its peak the count is flat, which would mislead a golden-section search.
    coarse = np.geomspace(*SCALES, 25)
    counts = np.array([inliers(scale) for scale in coarse])
    if not counts.any():
        return 1.0
    peak = np.flatnonzero(counts == counts.max())
    low, high = coarse[max(peak[0] - 1, 0)], coarse[min(peak[-1] + 1, len(coarse) - 1)]
    while high - low >= 1e-3:
        left, right = high - GOLDEN * (high - low), low + GOLDEN * (high - low)
        lead = inliers(left) - inliers(
            right
        )  # A tie keeps the middle, for the centre of a plateau.
        low, high = (low if lead > 0 else left), (high if lead < 0 else right)
    return float(low + high) / 2


def overlap(
    a: Array, b: Array, a_from_b: Array, camera: ViewCamera, settings: DxprSettings
) -> float:
    """The harmonic mean of the overlap each way between two (H, W) depth views."""
    forth, back = (
        _one_way(a, b, a_from_b, camera, settings),
        _one_way(b, a, invert(a_from_b), camera, settings),
    )
    return 2 * forth * back / (forth + back) if forth + back else 0.0


def _one_way(
    target: Array,
    source: Array,
    target_from_source: Array,
    camera: ViewCamera,
    settings: DxprSettings,
) -> float:
    """Intersection over union of the target's pixels and those that the source's samples cover."""
    grid = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    points = (camera.rays[grid] * source[grid][..., None])[source[grid] > 0]
    u, v, depth = camera.project(apply(target_from_source, points))
    inside = (
        (depth > 0.5)
        & (u > -0.5)
        & (u < camera.width - 0.5)
        & (v > -0.5)
        & (v < camera.height - 0.5)
    )
    row, column = np.round(v[inside]).astype(int), np.round(u[inside]).astype(int)

    def covered(samples: Array | slice) -> Array:
        mask = np.zeros(target.shape, np.uint8)
        mask[row[samples], column[samples]] = 1
        return cv2.dilate(mask, np.ones((STRIDE, STRIDE), np.uint8)) > 0

    valid = target > 0
    shared = covered(agree(depth[inside], target[row, column], settings)) & valid
    return int(shared.sum()) / max(int((covered(slice(None)) | valid).sum()), 1)
