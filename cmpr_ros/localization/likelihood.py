"""The statistics of a fitted pose, which a model's `Likelihood` weighs.

How well a right place agrees with an image depends on the rig, the light and the street. So do the
wrong places, which is why two of the statistics are margins over them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.localization.similarity import Overlay, compare

SHIFT = 2
"""Cells by which an overlay is moved aside, to see how much it depends on being in place."""
LOOK_ALIKES, WIDEST_MARGIN = 5, 0.14
USUAL_SCORE, USUAL_SIMILARITY = 0.3, 0.15
"""What look-alikes usually reach. Poorer ones only mean that the map has no such street."""


class Quality(NamedTuple):
    """Of the map's points, seen from a fitted pose."""

    similarity: float
    correlation: float
    """Weighed by the share of the whole view that it rests on."""
    sharpness: float
    cosine: float


def quality(overlay: Overlay, cells: ImageCells, background: Array) -> Quality:
    """Compare an overlay with the image, in place and moved aside."""
    last = cells.seen.shape[1] - 1
    left, here, right = (
        compare(overlay._replace(columns=(overlay.columns + by).clip(0, last)), cells, background)
        for by in (-SHIFT, 0, SHIFT)
    )
    return Quality(
        here.similarity,
        here.correlation * math.sqrt(here.cover * cells.seen.mean()),
        here.cosine - (left.cosine + right.cosine) / 2,
        here.cosine,
    )


def margin(value: float, elsewhere: Sequence[float], usual: float) -> float:
    """By how much a value beats the best ones of other places, which count as `usual` or more."""
    best = sorted(elsewhere)[-LOOK_ALIKES:]
    return min(value - max(sum(best) / max(len(best), 1), usual), WIDEST_MARGIN)


def statistics(
    score: float, own: Quality, scores: Sequence[float], others: Sequence[Quality]
) -> Array:
    """From a place's re-ranked score and its pose's quality, and those of other places."""
    margins = (
        margin(score, scores, USUAL_SCORE),
        margin(own.similarity, [other.similarity for other in others], USUAL_SIMILARITY),
    )
    return np.array([score, *margins, own.correlation, own.sharpness])
