"""What the training loop needs of a method."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from torch import Tensor

from cmpr_ros.arrays import Array

Batch = dict[str, Tensor]
Figures = dict[str, Tensor]
"""An objective's result: 'loss', and whatever else is worth watching."""


class Examples(Protocol):
    """Turns drawn frames into arrays, on the loader's cores."""

    def __call__(
        self, frames: Sequence[int], rng: np.random.Generator, vary: bool
    ) -> list[dict[str, Array]]:
        """One dictionary of equally shaped arrays for each example."""
