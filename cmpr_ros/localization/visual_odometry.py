"""The camera's step from one image to the next, from tracked corners and predicted depths.

A step also shows that the camera has not been carried off between the two.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.geometry.transforms import apply, from_euler, invert, rigid
from cmpr_ros.localization.gauss_newton import accumulate, gauss_newton
from cmpr_ros.localization.projection import Grid, cell_slopes, moved, to_cell
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import IMAGE_CELL

BLOCK, WINDOW = 18, 9
"""Pixels across the blocks that each give one corner, and across the patch that follows it."""
LEAST_CORNERS, LEAST_SHARE, BETTER = 15, 0.12, 1.3
"""A step must explain this many corners, this share of them, and this times an earlier guess's."""
STILL = 0.2
"""Pixels. Unless most corners move less, those that do travel along, like a bonnet or a caption."""
MOST_TURN, STRIDES = 120, (1.3, 4.0, -1.3)
"""Pixels of turn and metres ahead that are tried when the last step is no guide."""
NOISES = (3.0, 2.0, 1.0, 0.5, 0.4, 0.3, 0.3, 0.3)
"""Pixels by which a corner may be off, in each round of the fit."""
DEPTH_ERROR = 0.35
SHORTFALL = 1.3
"""Corners lie on edges, where predicted depths are too short by about this factor."""
PRIOR = np.array([10.0, 1.0, 0.2, 1.0, 1.0, 1.0])
"""Standard deviations of a step along and about the robot's axes, before any corner is seen."""


class VisualOdometry:
    """Give it a camera's views in order."""

    def __init__(self, camera: ViewCamera) -> None:
        self._camera, self._contrast = camera, cv2.createCLAHE(3, (8, 3))
        self._grey: Array | None = None
        self._corners: Array = np.zeros((0, 2), np.float32)
        self._points: Array = np.zeros((0, 3))
        self._step = np.eye(4)

    def step(self, rgba: Array, log_depth: Array, body_from_view: Array, expected: Array | None = None) -> Array | None:
        """The robot's before_from_now, at a rough scale. None if this view does not follow on."""
        grey = self._contrast.apply(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY))
        inside = cv2.erode(rgba[..., 3], np.ones((WINDOW, WINDOW), np.uint8))
        view_from_body, turn = invert(body_from_view), np.kron(np.eye(2), body_from_view[:3, :3])
        prior, step, most = turn.T @ np.diag(PRIOR**-2) @ turn, None, 0.0
        for guess in self._guesses(grey, inside, expected):
            guess = _scaled(view_from_body @ guess @ body_from_view, 1 / SHORTFALL)
            found, explained, tracked = self._follow(grey, guess, prior)
            if explained >= max(LEAST_CORNERS, LEAST_SHARE * tracked, BETTER * most):
                step, most = body_from_view @ _scaled(found, SHORTFALL) @ view_from_body, explained
            if most > max(tracked, len(self._corners) / 2) / 2:
                break
        self._grey, self._step = grey, np.eye(4) if step is None else step

        self._corners = _corners(grey, inside)
        column, row = self._corners.astype(int).T
        depth = np.exp(log_depth[row // IMAGE_CELL, column // IMAGE_CELL], dtype=float)
        self._points = self._camera.rays[row, column] * depth[:, None]
        return step

    def _guesses(self, grey: Array, inside: Array, expected: Array | None) -> Iterator[Array]:
        """The expected step and the last one. Then the whole view's turn, slow, fast and back."""
        if self._grey is not None and len(self._corners) >= LEAST_CORNERS:
            if expected is not None:
                yield expected
            yield self._step
            before, now = (cv2.Sobel(g, cv2.CV_32F, 1, 0) * inside for g in (self._grey, grey))
            wide = cv2.copyMakeBorder(now, 0, 0, MOST_TURN, MOST_TURN, cv2.BORDER_CONSTANT)
            shift = int(cv2.matchTemplate(wide, before, cv2.TM_CCORR).argmax()) - MOST_TURN
            for ahead in STRIDES:
                yield from_euler(yaw=shift / self._camera.intrinsics[0], translation=(ahead, 0, 0))

    def _follow(self, grey: Array, guess: Array, prior: Array) -> tuple[Array, int, int]:
        """From a guess: a step, the corners that it explains, and those that were tracked."""
        assert self._grey is not None
        expected = np.column_stack(self._camera.project(apply(invert(guess), self._points))[:2])
        expected = expected.astype(np.float32)
        there, found = _flow(self._grey, grey, self._corners, expected)
        back, returned = _flow(grey, self._grey, there, there - expected + self._corners)
        kept = found & returned & (np.linalg.norm(back - self._corners, axis=1) < 0.7)
        still = kept & (np.linalg.norm(there - self._corners, axis=1) < STILL)
        if still.mean() < 0.5:
            kept &= ~still
        points, pixels, grid = self._points[kept], there[kept], self._camera.intrinsics
        explained = np.zeros(len(points), bool)
        step, _ = gauss_newton(
            guess, lambda pose, noise: _descent(points, pixels, pose, noise, grid, explained), NOISES, prior
        )
        return step, int(explained.sum()), len(points)


def _scaled(step: Array, factor: float) -> Array:
    return rigid(step[:3, :3], factor * step[:3, 3])


def _corners(grey: Array, inside: Array) -> Array:
    """The best of each block, so that a patch of strong texture cannot outvote the scene."""
    found = cv2.goodFeaturesToTrack(grey, 0, 0.01, 6, mask=inside)
    if found is None:
        return np.zeros((0, 2), np.float32)
    column, row = (found[:, 0] // BLOCK).T
    return found[np.unique(row * grey.shape[1] + column, return_index=True)[1], 0]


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


@compiled(fastmath=True)
def _descent(
    points: Array, pixels: Array, now_from_before: Array, noise: float, grid: Grid, explained: Array
) -> Array:
    """A corner that the step moves far may be off by more, since its depth is only a guess."""
    sums = np.zeros((6, 7))
    tx, ty, tz = now_from_before[0, 3], now_from_before[1, 3], now_from_before[2, 3]
    for i in range(len(points)):
        x, y, z = moved(now_from_before, points[i])
        u, v, _ = to_cell(x, y, z, grid)
        du, dv = pixels[i, 0] - u, pixels[i, 1] - v
        ju, jv = cell_slopes(x, y, z, grid)
        flow = (ju[0] * tx + ju[1] * ty) ** 2 + (jv[0] * tx + jv[1] * ty + jv[2] * tz) ** 2
        variance = noise**2 + DEPTH_ERROR**2 * flow
        misfit = (du * du + dv * dv) / (4 * variance)
        weight = 1 / (variance * (1 + misfit) ** 2)
        explained[i] = misfit < 1
        accumulate(sums, (ju, jv), (du, dv), (1.0, 0.0, 1.0), weight)
    return sums
