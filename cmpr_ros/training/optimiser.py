"""The optimisers, with a rate for each part of a network."""

import math
import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from cmpr_ros.training.config import TrainConfig

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""An odd polynomial that, repeated, takes every singular value close to 1."""


class Muon(torch.optim.Optimizer):
    """Steps along the momentum made orthogonal (Jordan et al., 2024), at the size of AdamW's steps.

    torch's own takes no convolutions, and computes in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                update = _orthogonal(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                size = 0.2 * math.sqrt(max(update.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimisers(network: nn.Module, config: TrainConfig) -> list[torch.optim.Optimizer]:
    """AdamW, and Muon for the new layers' matrices if the config asks for it."""
    groups: dict[tuple[bool, float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        rate, matrix = config.learning_rate, parameter.ndim > 1
        if block := re.search(r"vit\.blocks\.(\d+)", name):
            earlier = config.backbone.blocks - 1 - int(block[1])
            rate = config.backbone_rate * config.block_decay**earlier
        if parameter.requires_grad:
            key = (config.muon and matrix and not block, rate, config.weight_decay * matrix)
            groups.setdefault(key, []).append(parameter)

    def chosen(muon: bool) -> list[dict[str, Any]]:
        return [
            {"params": parameters, "peak": rate, "weight_decay": decay}
            for (kind, rate, decay), parameters in groups.items()
            if kind == muon
        ]

    adam = torch.optim.AdamW(chosen(False), fused=True)
    return [adam, Muon(chosen(True))] if config.muon else [adam]


def take_step(optimisers: list[torch.optim.Optimizer], step: int, steps: int) -> None:
    """One step, on a schedule of a short warm-up and a cosine."""
    share = min((step + 1) / max(0.04 * steps, 1), 1) * (1 + math.cos(math.pi * step / steps)) / 2
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * share
        optimiser.step()
        optimiser.zero_grad()
