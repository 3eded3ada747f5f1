"""The default model: a feature for each cell of an image and of a LiDAR panorama."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cmpr_ros.networks.backbone import Backbone, BackboneSettings
from cmpr_ros.networks.layers import NormedConv, Residual
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import IMAGE_CELL, SCAN_CELL, STRIP_STEP, scan_camera

FEATURES = 32
BANDS = 3
"""A strip is summarised in this many parts, one above the other."""
WRAP = 112
"""Pixels of the panorama's other end that each end is shown: as far as a cell can see."""


class Cells(NamedTuple):
    """What either encoder says about a view."""

    features: Tensor
    """(N, FEATURES, rows, columns) unit vectors that match the other sensor's at the same point."""
    strips: Tensor
    """(N, strips, values) unit summaries of overlapping upright strips. Unseen ones are zero."""
    scalar: Tensor
    """(N, rows, columns) an image's log depth, or the logit of a scan cell's matchability."""


class ReadOut(nn.Module):
    """Splits a head's channels, and pools some of them into strips."""

    def __init__(self) -> None:
        super().__init__()
        # Strips are kept centred. A part common to all would drift, to evade remembered negatives.
        self.mix = NormedConv(BANDS * FEATURES, BANDS * FEATURES, 1)
        nn.init.dirac_(self.mix.get_parameter("0.weight"))
        self.mix.get_parameter("1.bias").requires_grad_(False)

    def forward(self, head: Tensor, seen: Tensor | None = None) -> Cells:
        """`seen` is the share of each cell that the camera covers."""
        features, place, scalar = head.float().split([FEATURES, FEATURES, 1], dim=1)
        band = head.shape[2] // BANDS
        window = ((band, 2 * STRIP_STEP), (band, STRIP_STEP))
        pooled = functional.avg_pool2d(place if seen is None else place * seen, *window)
        mixed = self.mix(pooled.flatten(1, 2)[:, :, None])[:, :, 0]
        strips = functional.normalize(mixed.float(), dim=1)
        if seen is not None:
            strips = strips * (functional.avg_pool2d(seen, *window).amax(dim=2) > 0.4)
        return Cells(functional.normalize(features, dim=1), strips.transpose(1, 2), scalar[:, 0])


class ImageEncoder(nn.Module):
    """A transformer for what things are, and a shallow path for exactly where their edges lie."""

    def __init__(self, settings: BackboneSettings, camera: ViewCamera, pretrained: bool) -> None:
        super().__init__()
        self.backbone = Backbone(settings, (camera.height, camera.width), pretrained)
        self.merge = nn.Linear(self.backbone.width, self.backbone.width, bias=False)
        nn.init.zeros_(self.merge.weight)
        self.from_early = nn.Linear(self.backbone.width, 4 * 96)
        self.from_late = nn.Linear(self.backbone.width, 8 * 96)
        self.edges = NormedConv(4, 32, IMAGE_CELL, IMAGE_CELL)
        self.head = nn.Sequential(
            NormedConv(128, 96, 1), nn.ReLU(), Residual(96), nn.Conv2d(96, 2 * FEATURES + 1, 1)
        )
        self.read_out = ReadOut()

    def forward(self, rgba: Tensor) -> Cells:
        """`rgba` is (N, 4, H, W) from 0 to 1, with alpha where the camera sees."""
        colour, seen = rgba[:, :3], rgba[:, 3:]
        # Each image is brought to one exposure and white balance.
        share = seen.mean((2, 3), keepdim=True) + 1e-4
        colour = (colour - colour.mean((2, 3), keepdim=True) / share) * seen
        colour = colour * ((colour * colour).mean((1, 2, 3), keepdim=True) / share + 1e-4).rsqrt()
        early, late = self.backbone.early_and_late(colour, self.merge)
        patches = self.from_early(early) + self.from_late(late).unflatten(3, (2, -1)).flatten(2, 3)
        cells = functional.pixel_shuffle(patches.permute(0, 3, 1, 2), 2)
        edges = self.edges(torch.cat([colour, seen], dim=1)).relu()
        out = self.read_out(
            self.head(torch.cat([cells, edges], dim=1)), functional.avg_pool2d(seen, IMAGE_CELL)
        )
        return out._replace(scalar=out.scalar + 3)


class ScanEncoder(nn.Module):
    """A small U-Net. Being convolutional, one pass over a panorama serves every heading."""

    rise: Tensor

    def __init__(self, camera: ViewCamera) -> None:
        super().__init__()
        panorama = scan_camera(camera)
        self.panorama_width, rays = panorama.width, panorama.rays[:, :1]
        self.register_buffer("rise", torch.tensor(rays[None, None, :, :, 2]), persistent=False)

        def stage(inputs: int, width: int, blocks: int, kernel: int = 3) -> nn.Sequential:
            down = NormedConv(inputs, width, kernel, 2)
            return nn.Sequential(down, nn.ReLU(), *(Residual(width) for _ in range(blocks)))

        self.fine = nn.Sequential(stage(8, 32, 0, 4), stage(32, 64, 1))
        self.middle, self.coarse = stage(64, 128, 2), stage(128, 192, 2)
        self.from_coarse, self.mix = NormedConv(192, 128, 1), Residual(128)
        self.from_middle, self.from_fine = NormedConv(128, 96, 1), NormedConv(64, 96, 1)
        self.head = nn.Sequential(
            nn.ReLU(), NormedConv(96, 96), nn.ReLU(), nn.Conv2d(96, 2 * FEATURES + 1, 1)
        )
        self.read_out = ReadOut()

    def forward(self, view: Tensor) -> Cells:
        """`view` is (N, 3, H, W): depth in metres, brightness and normal ratio."""
        if view.shape[3] == self.panorama_width:
            view = torch.cat([view[..., -WRAP:], view, view[..., :WRAP]], dim=3)
        else:  # A part, in training. A seam would show where its ends are.
            view = functional.pad(view, (WRAP, WRAP, 0, 0), "reflect")
        fine = self.fine(self._inputs(view))
        middle = self.middle(fine)
        coarse = _doubled(self.from_coarse(self.coarse(middle)))[:, :, : middle.shape[2]]
        middle = self.mix((middle + coarse).relu())
        head = self.head(self.from_fine(fine) + _doubled(self.from_middle(middle)))
        return self.read_out(head[..., WRAP // SCAN_CELL : -WRAP // SCAN_CELL])

    def _inputs(self, view: Tensor) -> Tensor:
        depth, brightness, ratio = view.split(1, dim=1)
        valid = (depth > 0).float()
        log_depth = torch.where(depth > 0, depth, 150.0).log() - 3
        across = functional.pad(log_depth[..., 1:] - log_depth[..., :-1], (1, 0))
        down = functional.pad(log_depth[:, :, 1:] - log_depth[:, :, :-1], (0, 0, 1, 0))
        height, slopes = (depth * self.rise / 3).tanh(), [(15 * d).tanh() for d in (across, down)]
        parts = [log_depth, brightness, 2 * ratio - valid, valid, 2 * height, *slopes]
        return torch.cat([*parts, 8 * self.rise.expand_as(depth)], dim=1)


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class CellNetwork(nn.Module):
    """Both encoders."""

    def __init__(self, settings: BackboneSettings, camera: ViewCamera, pretrained: bool) -> None:
        super().__init__()
        self.image = ImageEncoder(settings, camera, pretrained)
        self.scan = ScanEncoder(camera)
