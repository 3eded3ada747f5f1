"""Gauss-Newton over a camera's pose, for any residual that is measured on its cylinder."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.projection import Slopes, nudged

T = TypeVar("T")


def gauss_newton(
    start: Array,
    equations: Callable[[Array, T], Array],
    rounds: Iterable[T],
    prior: Array,
    stride: float = 1.0,
) -> tuple[Array, Array]:
    """The pose and its 6x6 information, given the information of a prior about the start.

    `equations` takes the inverse of a pose and the round, and gives what `accumulate` has summed.
    """
    pose, travelled = start, np.zeros(6)
    for each in rounds:
        sums = equations(invert(pose), each)
        information = sums[:, :6] + prior
        step = stride * np.linalg.solve(information, sums[:, 6] - prior @ travelled)
        pose, travelled = nudged(pose, step), travelled + step
    return pose, information


@compiled(fastmath=True, inline="always")
def accumulate(
    sums: Array,
    slopes: tuple[Slopes, Slopes],
    gradient: tuple[float, float],
    curvature: tuple[float, float, float],
    weight: float,
) -> None:
    """Add a point to 6x7 normal equations, from its gradient and curvature by column and row."""
    (ju, jv), (gu, gv), (huu, huv, hvv) = slopes, gradient, curvature
    for a in range(6):
        sums[a, 6] += weight * (gu * ju[a] + gv * jv[a])
        first, second = weight * (huu * ju[a] + huv * jv[a]), weight * (huv * ju[a] + hvv * jv[a])
        for b in range(6):
            sums[a, b] += first * ju[b] + second * jv[b]
