"""What a model's matches are worth: the filter's parameters, which `export` fits."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cmpr_ros.arrays import Array


@dataclass(frozen=True)
class Normal:
    """How a pose's score is distributed."""

    mean: float
    sigma: float

    def log_density(self, value: float) -> float:
        """Up to a constant."""
        return -(((value - self.mean) / self.sigma) ** 2) / 2 - math.log(self.sigma)


@dataclass(frozen=True)
class Likelihood:
    """Fitted on places that the model was not trained on."""

    weights: tuple[float, ...] = (1.0,)
    """These turn a pose's statistics into its score. Before calibration, the first one is."""
    right: Normal = Normal(1.0, 1.0)
    look_alike: Normal = Normal(1.0, 1.0)
    """At a wrong place that was picked for looking right in this direction."""
    unrelated: Normal = Normal(1.0, 1.0)
    """At one that was picked by another view."""
    runner_up: float = 0.0
    """The usual score of an image's second-best place, off the map."""
    birth: float = -4.0
    """The log-odds of a new hypothesis before its image counts, in a map of `keyframes`."""
    keyframes: int = 1
    view_length: float = 5.0
    """Metres after which a camera's view is new evidence, with a new error."""
    lasting_share: float = 0.3
    """The share of the variance of a pose's error that stays even then."""
    offset: tuple[float, ...] = (0.0,) * 6
    """The usual error of a fitted pose, along and about the view's axes. It is taken out."""
    scales: tuple[float, ...] = (1.0,) * 6
    power: float = 1.0
    """The errors seen are `scales` times the solver's standard deviations to this power."""
    narrowing: float = 0.0
    """How much their log falls for each standard deviation of the score."""

    def score(self, statistics: Array) -> float:
        """Of a fitted pose."""
        return float(statistics[: len(self.weights)] @ self.weights)

    def ratio(self, score: float, wrong: Normal) -> float:
        """The log of how much likelier a score is at the right place than at a wrong one."""
        ours, theirs = self.right.sigma**-2, wrong.sigma**-2
        if theirs > ours:  # Far below both, the wider would win again.
            score = max(score, (theirs * wrong.mean - ours * self.right.mean) / (theirs - ours))
        return self.right.log_density(score) - wrong.log_density(score)

    def sigmas(self, solver: Array, score: Array | float) -> Array:
        """A pose's six standard deviations, from the solver's."""
        standard = np.clip((score - self.right.mean) / self.right.sigma, -3, 1.5)
        return np.multiply(self.scales, solver**self.power) * np.exp(-self.narrowing * standard)


def from_format_1(trust: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has the best look-alike's typical score, and the one that a fix needs.

    The three distributions are placed between those as they lie for the shipped model.
    """
    typical = trust["typical"] - trust["bias"]
    unit = trust["threshold"] - trust["typical"]
    normals = {"right": (0.72, 0.5), "look_alike": (-0.05, 0.35), "unrelated": (-0.65, 0.42)}
    return {
        "weights": trust["weights"] or [1.0],
        **{
            name: {"mean": typical + mean * unit, "sigma": sigma * unit}
            for name, (mean, sigma) in normals.items()
        },
        "runner_up": typical - 0.07 * unit,
        "birth": -1.5,
        "keyframes": trust["keyframes"],
        "scales": [trust["position_scale"]] * 3 + [trust["angle_scale"]] * 3,
    }
