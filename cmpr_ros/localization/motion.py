"""A Kalman filter over the camera's place and heading on the ground."""

import math
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import from_euler, invert, rigid, wrap, yaw_of
from cmpr_ros.localization.verification import Hypothesis

FIRST_SPEED = np.array([12.0, 12.0, 0.5])
"""Standard deviations of the speeds along x and y and the turn rate, before any are seen."""
ACCELERATION = np.array([4.0, 4.0, 1.2])
ODOMETRY_DRIFT = np.array([0.08, 0.08, 0.005])
"""Of x, y and heading, for each metre driven."""
LEAST_NOISE = np.array([0.05, 0.05, 0.003])
STEP_ERROR = 0.1
"""The further share by which a visual step is off in length."""
FIRST_SCALE = 1.3
"""Corners lie on edges, where predicted depths are too short."""
SCALE_SPREAD, SCALE_DRIFT, SCALES = 0.3, 0.03, (0.7, 2.2)
"""Of the factor on steps that the camera measures: at first, added by a metre, and its limits."""


@dataclass(frozen=True)
class Step:
    """The camera's motion since the last image."""

    before_from_now: Array
    visual: bool = False
    """It has the scale of predicted depths, which the filter must learn."""


class MotionFilter:
    """The state is x, y, heading, their rates and the scale of visual steps.

    Height and tilt are the last measured ones.
    """

    def __init__(self, hypothesis: Hypothesis) -> None:
        self.map_from_view = hypothesis.map_from_view
        self._rates, self._scale = np.zeros(3), FIRST_SCALE
        self._covariance = np.diag(np.concatenate([np.zeros(3), FIRST_SPEED, [SCALE_SPREAD]]) ** 2)
        self._covariance[:3, :3] = _planar_covariance(hypothesis)

    @property
    def spread(self) -> float:
        """The largest standard deviation of the position."""
        return math.sqrt(max(self._covariance[0, 0], self._covariance[1, 1]))

    def predict(self, seconds: float, step: Step | None) -> None:
        """Move on by a step, or else along an arc at constant speed."""
        transition, noise = np.eye(7), np.zeros((7, 7))
        if step is None:
            half_turn = from_euler(yaw=self._rates[2] * seconds / 2)[:3, :3]
            self._shift(seconds * half_turn @ self._rates)
            self._rates = half_turn @ half_turn @ self._rates
            transition[:3, 3:6] = seconds * np.eye(3)
            kicks = (
                np.vstack([np.diag(ACCELERATION) * seconds / 2, np.diag(ACCELERATION)]) * seconds
            )
            noise[:6, :6] = kicks @ kicks.T
        else:
            before, scale = self.map_from_view, self._scale if step.visual else 1.0
            turn, shift = step.before_from_now[:3, :3], step.before_from_now[:3, 3]
            self.map_from_view = before @ rigid(turn, scale * shift)
            moved = _difference(self.map_from_view, before)
            metres, self._rates = math.hypot(*moved[:2]), moved / seconds
            transition[:2, 2] = -moved[1], moved[0]
            transition[:2, 6] = step.visual * moved[:2] / scale
            transition[3:6] = 0
            drift = ODOMETRY_DRIFT * metres + (0, 0, 0.05 * abs(moved[2]))
            spreads = np.concatenate([drift, 0.2 * FIRST_SPEED, [SCALE_DRIFT * math.sqrt(metres)]])
            noise = np.diag(spreads**2)
            noise[:2, :2] += step.visual * STEP_ERROR**2 * np.outer(moved[:2], moved[:2])
        self._covariance = transition @ self._covariance @ transition.T + noise
        self._covariance[:3, :3] += np.diag(LEAST_NOISE**2)

    def surprise(self, hypothesis: Hypothesis) -> float:
        """The squared Mahalanobis distance of a measurement."""
        if abs((invert(self.map_from_view) @ hypothesis.map_from_view)[2, 3]) > 3:
            return math.inf  # A bridge, or another storey.
        error = _difference(hypothesis.map_from_view, self.map_from_view)
        return float(
            error
            @ np.linalg.solve(self._covariance[:3, :3] + _planar_covariance(hypothesis), error)
        )

    def update(self, hypothesis: Hypothesis) -> None:
        """Take a measurement in."""
        error = _difference(hypothesis.map_from_view, self.map_from_view)
        gain = self._covariance[:, :3] @ np.linalg.inv(
            self._covariance[:3, :3] + _planar_covariance(hypothesis)
        )
        correction = gain @ error
        self.map_from_view = hypothesis.map_from_view
        self._shift(correction[:3] - error)
        self._rates = self._rates + correction[3:6]
        self._scale = float(np.clip(self._scale + correction[6], *SCALES))
        self._covariance = self._covariance - gain @ self._covariance[:3]

    def _shift(self, step: Array) -> None:
        position = self.map_from_view[:3, 3] + (step[0], step[1], 0)
        self.map_from_view = from_euler(yaw=step[2]) @ self.map_from_view
        self.map_from_view[:3, 3] = position


def _difference(a: Array, b: Array) -> Array:
    return np.array([a[0, 3] - b[0, 3], a[1, 3] - b[1, 3], wrap(yaw_of(a) - yaw_of(b))])


def _planar_covariance(hypothesis: Hypothesis) -> Array:
    turn = from_euler(yaw=yaw_of(hypothesis.map_from_view))[:3, :3]
    return turn @ hypothesis.covariance[np.ix_([0, 1, 5], [0, 1, 5])] @ turn.T
