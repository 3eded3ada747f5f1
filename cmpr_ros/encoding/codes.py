"""What a model makes of an image and of a scan."""

from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array

FEATURE_SCALE = 160.0
"""Cell features are stored as whole multiples of one over this."""


@dataclass(frozen=True)
class ImageCells:
    """The default model's grid over an image."""

    features: Array
    """(rows, columns, F) unit vectors. An unseen cell has those of the nearest seen one."""
    log_depth: Array
    seen: Array


@dataclass(frozen=True)
class ImageCode:
    """(S, D) descriptors, each with the camera's angle to the left of a view that it matches."""

    descriptors: Array
    turns: Array
    cells: ImageCells | None = None


@dataclass(frozen=True)
class ScanCode:
    """A keyframe as a map stores it. The papers' models have no cells."""

    summary: Array
    """(headings, values) float16."""
    points: Array
    """(N, 3) float32 in the keyframe's frame, shuffled so that any part is a fair sample."""
    features: Array
    """(N, F) int8."""
    matchability: Array
    """(N,) float32 how much each point counts for a pose, from 0 to 1."""


def view_descriptors(summaries: Array, span: int) -> Array:
    """(keyframes * headings, D) float32: each summary row, joined with those after it."""
    headings = summaries.shape[1]
    rows = (np.arange(headings)[:, None] + np.arange(span)) % headings
    return summaries.astype(np.float32)[:, rows].reshape(-1, span * summaries.shape[2])
