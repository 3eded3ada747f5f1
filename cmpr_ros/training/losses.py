"""Losses between whole views."""

import torch
from torch import Tensor, distributed
from torch.distributed.nn.functional import all_gather

from cmpr_ros.training.config import DxprSettings, PlaceLossSettings


def from_all_ranks(tensor: Tensor) -> Tensor:
    """The rows of every rank, with gradients flowing back to each."""
    return torch.cat(all_gather(tensor.contiguous())) if distributed.is_initialized() else tensor


def distances(places: Tensor, others: Tensor) -> Tensor:
    """(N, M) metres between places."""
    return (places[:, None] - others).norm(dim=2).float()


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """0 if the mask is empty."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def negative_weights(distance: Tensor, settings: PlaceLossSettings) -> Tensor:
    """How much each pair counts in the denominator. The diagonal counts in full."""
    if settings.kind == "sc_hard":
        weights = (distance > settings.radius).float()
    elif settings.kind == "sc_hybrid":
        span = max(settings.radius - settings.exclusion_radius, 1e-6)
        weights = ((distance - settings.exclusion_radius) / span).clamp(0, 1) ** settings.power
    else:
        weights = torch.ones_like(distance)
    return weights.fill_diagonal_(1)


def sc_infonce(cosines: Tensor, distance: Tensor, settings: PlaceLossSettings) -> Tensor:
    """InfoNCE both ways over (images, scans), with near places counting less as negatives."""
    logits = cosines / settings.temperature + negative_weights(distance, settings).log()
    return (logits.logsumexp(0) + logits.logsumexp(1) - 2 * logits.diagonal()).mean() / 2


def multi_similarity(
    cosines: Tensor, positive: Tensor, negative: Tensor, overlap: Tensor, settings: DxprSettings
) -> Tensor:
    """The multi-similarity loss over its mined pairs, with a margin that follows the overlap."""
    hardest_negative = cosines.masked_fill(~negative, -torch.inf).amax(1, keepdim=True)
    hardest_positive = cosines.masked_fill(~positive, torch.inf).amin(1, keepdim=True)
    positive = positive & (cosines - settings.miner_margin < hardest_negative)
    negative = negative & (cosines + settings.miner_margin > hardest_positive)

    def soft_maximum(values: Tensor, mask: Tensor, sharpness: float) -> Tensor:
        scaled = (sharpness * values).masked_fill(~mask, -torch.inf)
        return torch.nn.functional.pad(scaled, (1, 0)).logsumexp(1) / sharpness

    margin = settings.margin + settings.margin_slope * overlap
    pull = soft_maximum(margin - cosines, positive, settings.alpha)
    return (pull + soft_maximum(cosines, negative, settings.beta)).mean()
