"""What speaks for a fitted pose. A model's calibration weighs the parts.

How well a right place agrees with an image depends on the rig, the light and the street. So do the
wrong places, which is why most of the evidence is a lead over them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.localization.drawing import Drawing, agreement

SHIFT = 2
"""Cells by which a drawing is moved aside, to see how much it depends on being in place."""
RIVALS = 5
MOST_LEAD = 0.14
RIVAL_SCORE, RIVAL_MERIT = 0.3, 0.15
"""What look-alikes usually reach. Poorer rivals only mean that the map has no such street."""


class Quality(NamedTuple):
    """Of the map's points, drawn from a fitted pose."""

    merit: float
    correlation: float
    """Weighed by the share of the whole view that it rests on."""
    sharpness: float


def quality(drawing: Drawing, cells: ImageCells, usual: Array) -> Quality:
    """Compare a drawing with the image, in place and moved aside."""
    last = cells.seen.shape[1] - 1
    left, here, right = (
        agreement(drawing._replace(columns=(drawing.columns + shift).clip(0, last)), cells, usual)
        for shift in (-SHIFT, 0, SHIFT)
    )
    return Quality(
        here.merit,
        here.correlation * math.sqrt(here.cover * cells.seen.mean()),
        here.cosine - (left.cosine + right.cosine) / 2,
    )


def lead(value: float, rivals: Sequence[float], least: float) -> float:
    """By how much a value beats the best ones of other places, which count as `least` or more."""
    best = sorted(rivals)[-RIVALS:]
    return min(value - max(sum(best) / max(len(best), 1), least), MOST_LEAD)


def evidence_of(
    score: float, own: Quality, scores: Sequence[float], others: Sequence[Quality]
) -> Array:
    """From a place's re-ranked score and its pose's quality, and those of other places."""
    leads = (
        lead(score, scores, RIVAL_SCORE),
        lead(own.merit, [q.merit for q in others], RIVAL_MERIT),
    )
    return np.array([score, *leads, own.correlation, own.sharpness])
