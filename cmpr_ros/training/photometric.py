"""Other cameras, light and weather, made on the training device."""

import torch
from torch import Tensor
from torch.nn import functional


def to_float(rgba: Tensor) -> Tensor:
    """(N, 4, H, W) from 0 to 1, from (N, H, W, 4) bytes."""
    return rgba.permute(0, 3, 1, 2).float() / 255


def vary_images(rgba: Tensor) -> Tensor:
    """Recolour, shade, hide, blur, darken and weather each image at random."""
    colour, seen = rgba[:, :3], rgba[:, 3:]
    count, _, height, width = colour.shape

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, channels, 1, 1, device=rgba.device)

    def sometimes(chance: float) -> Tensor:
        return (uniform(0, 1) < chance).float()

    def field(rows: int, columns: int) -> Tensor:
        coarse = torch.rand(count, 1, rows, columns, device=rgba.device)
        return functional.interpolate(coarse, (height, width), mode="bilinear")

    # Something in the way, cut from another image.
    blob = (field(3, 7) > 0.8) * sometimes(0.25) * seen.roll(1, 0)
    colour = torch.lerp(colour, colour.roll(1, 0).flip(3), blob)

    grey = colour.mean(1, keepdim=True)
    tint = colour - grey
    tint = torch.lerp(tint, tint.roll(1, 1), uniform(-0.6, 0.6) * sometimes(0.5))
    colour = (grey + tint * uniform(0.4, 1.6) * (1 - sometimes(0.15))) * uniform(0.8, 1.2, 3)
    shadows = (12 * field(9, 12) - 6).sigmoid() * uniform(0.2, 0.65) * sometimes(0.3)
    colour = colour * (1 - shadows) * (1 + (field(2, 4) - 0.5) * uniform(0, 1))
    colour = (colour * uniform(0.7, 1.5)).clamp(1e-4, 1) ** uniform(-0.5, 0.5).exp()

    fog = field(3, 3) * torch.linspace(1, 0.3, height, device=rgba.device)[:, None]
    colour = torch.lerp(colour, uniform(0.5, 0.9), fog * sometimes(0.15))
    streaks = (field(height // 8, width) > 0.93) * sometimes(0.08) * uniform(0.2, 0.6)
    colour = torch.lerp(colour, torch.ones_like(colour), streaks)

    taps = torch.arange(-4.0, 5.0, device=rgba.device)
    blurred = sometimes(0.35)
    for shape, padding, longest in (((1, 9), (0, 4), 2.2), ((9, 1), (4, 0), 1.3)):
        kernel = (-0.5 * (taps / (0.1 + uniform(0.2, longest) * blurred)) ** 2).softmax(-1)
        kernel = kernel.repeat_interleave(3, 0).view(-1, 1, *shape)
        flat = colour.reshape(1, -1, height, width)
        colour = functional.conv2d(flat, kernel, padding=padding, groups=3 * count).view(
            count, 3, height, width
        )

    def level() -> Tensor:
        return (colour * seen).mean((1, 2, 3), True) / seen.mean((1, 2, 3), True).clamp(min=0.01)

    dark = sometimes(0.15) * (level() > 0.25)
    colour = torch.lerp(colour, colour**1.6 * uniform(0.2, 0.6) * (0.3 + field(3, 6)), dark)
    colour = colour + torch.randn_like(colour) * uniform(0, 0.2) ** 2 * level().sqrt()
    return torch.cat([colour.clamp(0, 1) * seen, seen], dim=1)
