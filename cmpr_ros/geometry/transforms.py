"""Rigid transforms as 4x4 float64 matrices. A pose is [x, y, z, qx, qy, qz, qw]."""

import math
from collections.abc import Sequence

import numpy as np

from cmpr_ros.arrays import Array

Vector = Sequence[float] | Array
_IDENTITY = np.eye(4)
UP = np.array([0.0, 0.0, 1.0])


def rigid(rotation: Array | None = None, translation: Vector = (0, 0, 0)) -> Array:
    """A transform from a 3x3 rotation and a translation."""
    matrix = _IDENTITY.copy()
    if rotation is not None:
        matrix[:3, :3] = rotation
    matrix[:3, 3] = translation
    return matrix


BODY_FROM_OPTICAL = rigid(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
"""Optical axes (x right, y down, z ahead) in body axes (x ahead, y left, z up)."""


def from_euler(
    roll: float = 0, pitch: float = 0, yaw: float = 0, translation: Vector = (0, 0, 0)
) -> Array:
    """A transform that turns about the fixed x, y and z axes, in that order."""
    from transforms3d import euler  # Launch files import this module, and ROS lacks the library.

    return rigid(euler.euler2mat(roll, pitch, yaw), translation)


def levelled(up: Array, origin: Vector = (0, 0, 0)) -> Array:
    """The frame whose z is a unit vector, and whose x is as near to the old x as it can be."""
    ahead = _IDENTITY[0 if abs(up[0]) < 0.9 else 2, :3]
    left = np.cross(up, ahead) / np.linalg.norm(np.cross(up, ahead))
    return rigid(np.column_stack([np.cross(left, up), left, up]), origin)


def from_rows(values: Vector) -> Array:
    """A transform from the 12 or 16 values of a row-major matrix."""
    return np.vstack([np.reshape(values, (-1, 4))[:3], [0.0, 0, 0, 1]])


def is_pose(pose: Vector) -> bool:
    """Whether seven numbers are finite and hold a rotation."""
    return math.isfinite(sum(pose)) and math.hypot(*pose[3:]) > 0.5


def from_pose(pose: Vector) -> Array:
    """The transform of a pose."""
    from transforms3d import quaternions

    return rigid(quaternions.quat2mat([pose[6], *pose[3:6]]), pose[:3])


def to_pose(matrix: Array) -> Array:
    """The pose of a transform, with qw >= 0."""
    from transforms3d import quaternions

    w, x, y, z = quaternions.mat2quat(matrix[:3, :3])
    return np.array([*matrix[:3, 3], x, y, z, w])


def invert(matrix: Array) -> Array:
    """The inverse of a rigid transform."""
    rotation = matrix[:3, :3].T
    return rigid(rotation, -rotation @ matrix[:3, 3])


def apply(matrix: Array, points: Array) -> Array:
    """Transform (N, 3) points, keeping their precision."""
    matrix = matrix.astype(points.dtype)
    return points @ np.ascontiguousarray(matrix[:3, :3].T) + matrix[:3, 3]


def yaw_of(matrix: Array) -> float:
    """The heading of a body frame's x axis."""
    return math.atan2(matrix[1, 0], matrix[0, 0])


def wrap(angle: float) -> float:
    """The same angle in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def angle_between(a: Array, b: Array) -> float:
    """The angle of the turn from one transform's axes to the other's."""
    return math.acos(min(max((float(np.vdot(a[:3, :3], b[:3, :3])) - 1) / 2, -1), 1))


def distance(a: Array, b: Array) -> float:
    """How far apart the origins of two transforms are."""
    return math.dist(a[:3, 3], b[:3, 3])
