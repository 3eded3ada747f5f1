"""The default model's losses between places, with recent examples as further negatives.

A map holds thousands of wrong places, and a small batch seldom holds one that looks right.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cmpr_ros.training.config import PlaceLossSettings
from cmpr_ros.training.losses import distances, masked_mean, negative_weights
from cmpr_ros.training.objective import Figures

STRIP_TEMPERATURE = 0.08
VERDICT_SHARPNESS = 25.0
TURNS = 4
"""Cells of heading to each side that a wrong place may choose from."""


class Pairs(NamedTuple):
    """What was made of some examples' images and scans, and where they were taken."""

    image: Tensor
    scan: Tensor
    place: Tensor

    def before(self, older: "Pairs | None") -> "Pairs":
        """These, then older ones."""
        return Pairs(*map(torch.cat, zip(self, older, strict=True))) if older else self

    def remembered(self, count: int) -> "Pairs":
        """The first ones, without their gradients."""
        return Pairs(*(part[:count].detach() for part in self))


def strip_losses(new: Pairs, known: Pairs, shift: Tensor, settings: PlaceLossSettings) -> Figures:
    """Strips and views must pick out their own among the `known`, which begin with the new."""
    count, strips = new.image.shape[:2]
    own, steps, starts = (
        torch.arange(n, device=shift.device) for n in (count, strips, new.scan.shape[1])
    )
    distance = distances(new.place, known.place)
    barred = negative_weights(distance, settings).log()

    # Parallax moves things by a strip or so, so both strips around the true place count.
    cosines, views = _view_cosines(new.image, known.scan)
    logits = cosines / STRIP_TEMPERATURE + barred[:, :, None, None]
    away = starts - (shift[:, None] + steps)[..., None]
    right = logits[own, own].masked_fill(away.abs() > 1, -1e4).logsumexp(2)
    strip = masked_mean(logits.logsumexp((1, 3)) - right, _seen(new.image))

    aligned = views[own, own, shift.round().long().clamp(0, views.shape[2] - 1)]
    best, back = views.amax(2), _view_cosines(known.image, new.scan)[1].amax(2).T
    there, again = (
        functional.cross_entropy(way.diagonal_scatter(aligned) / settings.temperature + barred, own)
        for way in (best, back)
    )
    found = distance[own, best[:, :count].argmax(1)] <= settings.radius
    return {"strip": strip, "place": (there + again) / 2, "recall_in_batch": found.float().mean()}


def verdict_loss(new: Pairs, known: Pairs, used: Tensor, radius: float) -> Figures:
    """A true pair's weighted mean cosine must beat that of every wrong pair at its best heading.

    Each scan is given as its weighted features, drawn into the cells of its own image. A pair also
    meets the others' wrong ones, so that one threshold can serve all rigs and lights.
    """
    near = distances(new.place, known.place) <= radius

    def wrong(own: Tensor, others: Tensor) -> Tensor:
        turned = torch.stack([own.roll(turn, 3).flatten(1) for turn in range(-TURNS, TURNS + 1)])
        return (turned @ others.flatten(1).T).amax(0).masked_fill(near, -9)

    right = (new.image * new.scan).sum((1, 2, 3))
    scores = torch.cat([wrong(new.image, known.scan), wrong(new.scan, known.image)], dim=1)
    hardest = (VERDICT_SHARPNESS * scores).logsumexp(1)
    hardest = torch.logaddexp(hardest, hardest.logsumexp(0) - math.log(len(hardest)))
    return {
        "verdict": masked_mean(functional.softplus(hardest - VERDICT_SHARPNESS * right), used),
        "right_score": masked_mean(right, used),
        "wrong_score": masked_mean(scores.amax(1).clamp(min=-1), used),
    }


def _seen(strips: Tensor) -> Tensor:
    return strips.detach().norm(dim=2) > 0.5


def _view_cosines(image: Tensor, scan: Tensor) -> tuple[Tensor, Tensor]:
    """(images, scans, strips, strips), and their means at each shift: (images, scans, shifts)."""
    cosines = torch.einsum("isd,jtd->ijst", image, scan)
    shifts = range(scan.shape[1] - image.shape[1] + 1)
    views = torch.stack([cosines.diagonal(k, 2, 3).sum(2) for k in shifts], dim=2)
    return cosines, views / _seen(image).sum(1).clamp(min=1)[:, None, None]
