"""The camera's step from one image to the next, from tracked corners and predicted depths.

A step also shows that the camera has not been carried off between the two.
"""

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import apply, invert, rigid
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import IMAGE_CELL

CORNERS, CORNER_SPACING, WINDOW = 120, 10, 9
LEAST_CORNERS, LEAST_SHARE = 20, 0.2
"""A step must explain this many corners, and this share of them."""
NOISES = (3.0, 1.0, 0.5, 0.3, 0.3, 0.3)
"""Pixels by which a corner may be off, in each round of the fit."""
DEPTH_ERROR = 0.35
PRIOR = np.diag(np.array([10.0, 1.0, 0.2, 1.0, 1.0, 1.0]) ** -2)
"""Information about a step along and about x, y and z, before any corner is seen."""


class VisualOdometry:
    """Give it a camera's views in order."""

    def __init__(self, camera: ViewCamera) -> None:
        self._camera, self._contrast = camera, cv2.createCLAHE(3, (8, 3))
        self.reset()

    def reset(self) -> None:
        """Forget the last view."""
        self._grey: Array | None = None
        self._corners, self._points = np.zeros((0, 2), np.float32), np.zeros((0, 3))
        self._step = np.eye(4)

    def step(self, rgba: Array, log_depth: Array) -> Array | None:
        """before_from_now, at the scale of the depths. None if this view does not follow on."""
        grey = self._contrast.apply(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY))
        step = self._follow(grey) if len(self._corners) >= LEAST_CORNERS else None
        self._grey, self._step = grey, np.eye(4) if step is None else step

        inside = cv2.erode(rgba[..., 3], np.ones((WINDOW, WINDOW), np.uint8))
        found = cv2.goodFeaturesToTrack(grey, CORNERS, 0.01, CORNER_SPACING, mask=inside)
        self._corners = self._corners[:0] if found is None else found[:, 0]
        column, row = self._corners.astype(int).T
        depth = np.exp(log_depth[row // IMAGE_CELL, column // IMAGE_CELL], dtype=float)
        self._points = self._camera.rays[row, column] * depth[:, None]
        return step

    def _follow(self, grey: Array) -> Array | None:
        """The corners are looked for where a repeat of the last step would take them."""
        assert self._grey is not None
        expected = np.column_stack(
            self._camera.project(apply(invert(self._step), self._points))[:2]
        )
        expected = expected.astype(np.float32)
        there, found = _flow(self._grey, grey, self._corners, expected)
        back, returned = _flow(grey, self._grey, there, there - expected + self._corners)
        kept = found & returned & (np.linalg.norm(back - self._corners, axis=1) < 0.7)
        step, explained = _fit(self._points[kept], there[kept], self._step, self._camera)
        return step if explained >= max(LEAST_CORNERS, LEAST_SHARE * len(kept)) else None


def _flow(first: Array, second: Array, corners: Array, guess: Array) -> tuple[Array, Array]:
    there, found, _ = cv2.calcOpticalFlowPyrLK(
        first,
        second,
        corners,
        guess.copy(),
        winSize=(WINDOW, WINDOW),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return there, found[:, 0] > 0


def _fit(points: Array, pixels: Array, step: Array, camera: ViewCamera) -> tuple[Array, int]:
    """The step that takes points to pixels, and how many of them it explains.

    A corner that the step moves far may be off by more, since its depth is only a guess.
    """
    fx, fy, _, _ = camera.intrinsics
    for noise in NOISES:
        moved = apply(invert(step), points)
        u, v, depth = camera.project(moved)
        (x, y, z), errors = moved.T / depth, pixels - np.column_stack([u, v])
        zero, one = np.zeros_like(x), np.ones_like(x)
        slopes = np.array(
            [
                [-fx * y / depth, fx * x / depth, zero, -fx * x * z, -fx * y * z, fx * one],
                [
                    -fy * x * z / depth,
                    -fy * y * z / depth,
                    fy / depth,
                    fy * y * (1 + z * z),
                    -fy * x * (1 + z * z),
                    zero,
                ],
            ]
        )
        variance = noise**2 + DEPTH_ERROR**2 * ((step[:3, 3] @ slopes[:, :3]) ** 2).sum(axis=0)
        misfit = (errors**2).sum(axis=1) / variance
        weighted = slopes / (variance * (1 + misfit / 4) ** 2)
        curvature = (weighted @ slopes.swapaxes(1, 2)).sum(axis=0) + PRIOR
        gradient = np.einsum("ian,ni->a", weighted, errors) - PRIOR[:, :3] @ step[:3, 3]
        change = np.linalg.solve(curvature, gradient)
        step = step @ rigid(cv2.Rodrigues(change[3:])[0], change[:3])
    return step, int(np.count_nonzero(misfit < 4))
