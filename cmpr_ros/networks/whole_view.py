"""The papers' networks: one descriptor for a whole view."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cmpr_ros.networks.aggregators import AGGREGATORS
from cmpr_ros.networks.backbone import Backbone, BackboneSettings
from cmpr_ros.views.camera import ViewCamera

CHANNELS = ("depth", "intensity", "normal_ratio")
ENCODINGS = ("raw", "log", "inverse", "log_normal", "xyz")
FARTHEST = 80.0


def standardised(rgb: Tensor) -> Tensor:
    """Colours from 0 to 1, scaled as the backbones were pretrained."""
    mean = rgb.new_tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
    return (rgb - mean) / rgb.new_tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class Colour(nn.Module):
    """RGBA to standardised colours, and zeros where the camera does not see."""

    def forward(self, rgba: Tensor) -> Tensor:
        return standardised(rgba[:, :3]) * rgba[:, 3:]


class DivChannels(nn.Module):
    """A scan's view, scaled to about -2 to 2. The chosen channels are repeated to make three."""

    def __init__(self, channels: Sequence[str]) -> None:
        super().__init__()
        self.order = [CHANNELS.index(channels[i % len(channels)]) for i in range(3)]

    def forward(self, view: Tensor) -> Tensor:
        depth, brightness, ratio = view.split(1, dim=1)
        parts = [4 * depth.clamp(max=FARTHEST) / FARTHEST - 2, 2 * brightness, 4 * ratio - 2]
        return torch.cat([parts[i] for i in self.order], dim=1)


class DepthEncoding(nn.Module):
    """Depth in metres, from the first channel, as three channels. No depth counts as far."""

    rays: Tensor

    def __init__(self, encoding: str, camera: ViewCamera) -> None:
        super().__init__()
        self.encoding = encoding
        self.register_buffer("rays", torch.tensor(camera.rays).permute(2, 0, 1), persistent=False)

    def forward(self, view: Tensor) -> Tensor:
        depth = torch.where(view[:, :1] > 0, view[:, :1], FARTHEST).clamp(1.0, FARTHEST)
        log_depth = 4 * depth.log() / math.log(FARTHEST) - 2
        if self.encoding == "xyz":
            return depth * self.rays / depth.new_tensor([FARTHEST / 4, 15, 4]).view(3, 1, 1)
        if self.encoding == "log_normal":
            points = depth * self.rays
            across = functional.pad(points[..., 1:] - points[..., :-1], (1, 0))
            down = functional.pad(points[:, :, 1:] - points[:, :, :-1], (0, 0, 1, 0))
            normal = functional.normalize(torch.linalg.cross(across, down, dim=1), dim=1)
            return torch.cat([log_depth, 2 * normal[:, 2:], 2 * normal[:, :1]], dim=1)
        if self.encoding == "raw":  # Divided by its mean, so that the scale does not matter.
            single = depth / depth.mean((2, 3), keepdim=True) - 1
        else:
            single = log_depth if self.encoding == "log" else 12 / depth.clamp(min=3) - 1
        return single.expand(-1, 3, -1, -1)


class ViewEncoder(nn.Module):
    """Input scaling, a backbone and an aggregator."""

    def __init__(
        self,
        scaling: nn.Module,
        settings: BackboneSettings,
        aggregator: str,
        camera: ViewCamera,
        pretrained: bool,
    ) -> None:
        super().__init__()
        self.scaling = scaling
        self.backbone = Backbone(settings, (camera.height, camera.width), pretrained)
        self.aggregator = AGGREGATORS[aggregator](self.backbone.width)

    def forward(self, view: Tensor) -> Tensor:
        return self.aggregator(*self.backbone(self.scaling(view)))


class WholeViewNetwork(nn.Module):
    """An encoder for each sensor. They may be one and the same."""

    def __init__(self, image: ViewEncoder, scan: ViewEncoder) -> None:
        super().__init__()
        self.image, self.scan = image, scan
