"""A Kalman filter over the robot's pose, in the robot's own axes, so that any world will do."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import invert, rigid
from cmpr_ros.localization.projection import nudged

POSE, SPEED, SCALE = slice(0, 6), slice(6, 9), 9
PLANAR = [0, 1, 5]
"""Ahead, to the left and about the vertical."""
SPEED_SIGMA = np.array([12.0, 3.0, 0.5])
"""Of those three rates, before any is seen."""
ACCELERATION = np.array([3.0, 1.0, 0.6])
"""Their random walk in a second."""
DRIFT = np.array([[0.1, 0.05, 0.05, 0.01, 0.01, 0.004], [0.3, 0.1, 0.05, 0.01, 0.01, 0.004]])
"""The pose's random walk over a metre, by odometry and by the camera's own steps."""
SCALE_SIGMA, SCALE_DRIFT = np.array([0.15, 0.3]), np.array([0.005, 0.04])
"""Of the factor on each of the two kinds of step: at first, and its random walk over a metre."""
OUTLIERS = 4.0
"""Innovations follow Student's t with these degrees of freedom."""


@dataclass(frozen=True)
class Step:
    """The robot's motion since the filter's last image."""

    seconds: float
    before_from_now: Array | None = None
    """None where nothing has measured it."""
    is_visual: bool = False
    doubt: float = 0.0
    """Metres by which it may be off, beyond the usual."""


class PoseFilter:
    """The state is the pose, its rates on the ground, and the scales of the two kinds of step.

    A part of each camera's error lasts from image to image, and no number of images averages it
    out. The filter carries what that part has added to its own error.
    """

    def __init__(self, map_from_body: Array, covariance: Array, camera: str) -> None:
        self.pose, self.speed, self.scales = map_from_body, np.zeros(3), np.ones(2)
        self._covariance = np.diag(np.concatenate([np.zeros(6), SPEED_SIGMA, SCALE_SIGMA]) ** 2)
        self._covariance[POSE, POSE] = covariance
        self._lasting = {camera: np.eye(11, 6) @ np.linalg.cholesky(covariance)}

    def covariance(self, lasting_share: float) -> Array:
        """Of the pose, given the share of a measurement's variance that lasts."""
        lasting = sum(part[POSE] @ part[POSE].T for part in self._lasting.values())
        return self._covariance[POSE, POSE] + lasting_share * lasting

    def predict(self, step: Step) -> Array:
        """Move on by a step, or else at constant speed. Gives the motion."""
        transition, noise, kind = np.eye(11), np.zeros(11), int(step.is_visual)
        seconds = abs(step.seconds)
        if step.before_from_now is None:
            half = np.zeros(6)
            half[PLANAR] = self.speed * step.seconds / 2
            motion = nudged(
                nudged(np.eye(4), half * (np.arange(6) > 2)), 2 * half * (np.arange(6) < 3)
            )
            motion = nudged(motion, half * (np.arange(6) > 2))
            transition[PLANAR, SPEED] = step.seconds * np.eye(3)
            noise[SPEED] = ACCELERATION**2 * seconds
            noise[PLANAR] = ACCELERATION**2 * seconds**3 / 3
        else:
            turn, shift = step.before_from_now[:3, :3], step.before_from_now[:3, 3]
            motion = rigid(turn, self.scales[kind] * shift)
            transition[:3, SCALE + kind] = shift @ turn
            if seconds:
                self.speed, transition[SPEED] = to_vector(motion)[PLANAR] / step.seconds, 0
                noise[SPEED] = ACCELERATION**2 / 4
        metres = math.hypot(*motion[:3, 3])
        noise[POSE] += DRIFT[kind] ** 2 * (metres + 0.1 * seconds)
        noise[5] += (0.05 * to_vector(motion)[5]) ** 2
        noise[:2] += step.doubt**2
        noise[SCALE + kind] = SCALE_DRIFT[kind] ** 2 * metres
        transition[POSE, POSE] = adjoint(invert(motion))
        self.pose = self.pose @ motion
        self._carry(transition, np.diag(noise))
        return motion

    def innovation(self, map_from_body: Array, covariance: Array) -> Array:
        """On the ground, in standard deviations."""
        spread = (self._covariance[POSE, POSE] + covariance)[np.ix_(PLANAR, PLANAR)]
        error = to_vector(invert(self.pose) @ map_from_body)[PLANAR]
        return np.linalg.solve(np.linalg.cholesky(spread), error)

    def update(self, map_from_body: Array, covariance: Array, camera: str, novelty: float) -> None:
        """Take a measurement in, as far as it is new. An outlier counts for less."""
        square = float(np.square(self.innovation(map_from_body, covariance)).sum())
        noise = covariance * max((OUTLIERS + square) / (OUTLIERS + 3), 1) / max(novelty, 1e-6)
        gain = np.linalg.solve(self._covariance[POSE, POSE] + noise, self._covariance[POSE]).T
        correction = gain @ to_vector(invert(self.pose) @ map_from_body)
        self.pose = nudged(self.pose, correction[POSE])
        self.speed = self.speed + correction[SPEED]
        self.scales = (self.scales + correction[SCALE:]).clip(0.3, 3)
        self._carry(np.eye(11) - gain @ np.eye(6, 11), gain @ noise @ gain.T)
        self._lasting[camera] = self._lasting.get(camera, 0) + gain @ np.linalg.cholesky(covariance)

    def doubt_scales(self) -> None:
        """Learn them anew."""
        self._covariance[SCALE:, SCALE:] += SCALE_SIGMA.max() ** 2 * np.eye(2)

    def _carry(self, transition: Array, noise: Array) -> None:
        self._covariance = transition @ self._covariance @ transition.T + noise
        self._lasting = {name: transition @ part for name, part in self._lasting.items()}


def to_vector(transform: Array) -> Array:
    """A small transform as shifts along and turns about its axes."""
    return np.append(transform[:3, 3], cv2.Rodrigues(transform[:3, :3])[0])


def adjoint(a_from_b: Array) -> Array:
    """The 6x6 matrix that takes a small motion of frame b, in its axes, to that of frame a."""
    turn, (x, y, z) = a_from_b[:3, :3], a_from_b[:3, 3]
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = matrix[3:, 3:] = turn
    matrix[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ turn
    return matrix
