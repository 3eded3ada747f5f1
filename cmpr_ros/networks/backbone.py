"""A pretrained vision transformer, cut to length and partly opened for training."""

import math
from dataclasses import dataclass
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from cmpr_ros.errors import InputError
from cmpr_ros.settings import Checked, setting

BACKBONES = {
    "dino": "vit_small_patch16_224.dino",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
    "dinov3": "vit_small_patch16_dinov3.lvd1689m",
}
EARLY_SHARE = 3 / 8


@dataclass(frozen=True)
class BackboneSettings(Checked):
    """Which transformer, and how much of it learns."""

    name: str = setting("dinov2", "ViT-S weights", choices=BACKBONES)
    blocks: int = setting(12, "blocks kept, from the first", above=0)
    trained_blocks: int = setting(4, "blocks that learn, from the last one kept", above=-1)
    lora_rank: int = setting(0, "above 0, those blocks learn only adapters of this rank", above=-1)
    drop_path: float = setting(0.0, "chance of skipping the last block in training", above=-1)


class LowRank(nn.Module):
    """Adds a learned low-rank matrix to a frozen weight (LoRA)."""

    def __init__(self, outputs: int, inputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs))
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.up @ self.down


class Backbone(nn.Module):
    """Patch features of an image."""

    def __init__(
        self, settings: BackboneSettings, size: tuple[int, int], pretrained: bool = True
    ) -> None:
        super().__init__()
        try:
            self.vit: Any = timm.create_model(
                BACKBONES[settings.name],
                pretrained=pretrained,
                img_size=size,
                drop_path_rate=settings.drop_path * 12 / settings.blocks,
            )
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"cannot load timm/{BACKBONES[settings.name]} from Hugging Face: {error}"
            ) from error
        vit: Any = self.vit
        self.width, self.patch = int(vit.embed_dim), vit.patch_embed.patch_size[0]
        if size[0] % self.patch or size[1] % self.patch:
            raise InputError(f"the camera's size must be a multiple of {self.patch} pixels")
        self._grid = (size[0] // self.patch, size[1] // self.patch)
        vit.blocks = vit.blocks[: settings.blocks]
        vit.requires_grad_(False)
        vit.norm.requires_grad_(True)
        for block in vit.blocks[max(len(vit.blocks) - settings.trained_blocks, 0) :]:
            if not settings.lora_rank:
                block.requires_grad_(True)
                continue
            for layer in (block.attn.qkv, block.attn.proj):
                adapter = LowRank(layer.out_features, layer.in_features, settings.lora_rank)
                parametrize.register_parametrization(layer, "weight", adapter)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(N, rows, columns, width) patches and the (N, width) class token."""
        vit: Any = self.vit
        tokens = vit.forward_features(pixels)
        return tokens[:, vit.num_prefix_tokens :].unflatten(1, self._grid), tokens[:, 0]

    def early_and_late(self, pixels: Tensor, merge: nn.Module) -> tuple[Tensor, Tensor]:
        """The patches after the early blocks, and after all of them at half the columns.

        Late blocks say what things are, not where, so they lose little by seeing pairs of patches:
        their mean, and what `merge` makes of their difference.
        """
        vit: Any = self.vit
        count = math.ceil(EARLY_SHARE * len(vit.blocks))
        tokens = vit.blocks[:count](vit._pos_embed(vit.patch_embed(pixels)))
        early = tokens[:, 1:]
        left, right = early.unflatten(1, (-1, 2)).unbind(2)
        pairs = (left + right) / 2 + merge(left - right)
        late = vit.blocks[count:](torch.cat([tokens[:, :1], pairs], dim=1))[:, 1:]
        rows = self._grid[0]
        return vit.norm(early).unflatten(1, (rows, -1)), vit.norm(late).unflatten(1, (rows, -1))
