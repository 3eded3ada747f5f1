"""The default model's losses: cell against cell, strip against strip, view against view."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cmpr_ros.networks.cells import CellNetwork, Cells
from cmpr_ros.training.config import PlaceLossSettings
from cmpr_ros.training.losses import from_all_ranks, masked_mean
from cmpr_ros.training.objective import Batch, Figures
from cmpr_ros.training.photometric import to_float, vary_images
from cmpr_ros.training.place_losses import Pairs, strip_losses, verdict_loss
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import CELL_TEMPERATURE, POSE_SHARPNESS

WEIGHTS = {
    "cell": 1.0,
    "depth": 2.0,
    "strip": 0.2,
    "place": 0.15,
    "matchability": 0.1,
    "pose": 0.7,
    "verdict": 0.3,
}
WRONG_POSES = 40
MEMORY = 320
"""Recent examples that serve as further wrong places."""


class Chosen(NamedTuple):
    """The scan cells of each example that have a target, padded to one count."""

    features: Tensor
    matchability: Tensor
    """Logits."""
    weights: Tensor
    """Their shares of a score. The padding has none."""


def choose(features: Tensor, matchability: Tensor, cells: Tensor) -> Chosen:
    """Some cells of a batch of scans, by their flat index. A negative one is padding."""
    each, index = torch.arange(len(cells), device=cells.device)[:, None], cells.clamp(min=0)
    logits = matchability.flatten(1).gather(1, index)
    weights = logits.sigmoid() * (cells >= 0)
    weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-3)
    return Chosen(features.flatten(2).transpose(1, 2)[each, index], logits, weights)


class CellObjective(nn.Module):
    """The network with its losses."""

    def __init__(
        self, network: CellNetwork, settings: PlaceLossSettings, cells: ViewCamera
    ) -> None:
        super().__init__()
        self.network, self.settings, self.cells = network, settings, cells
        self._memory: dict[str, Pairs] = {}

    def forward(self, batch: Batch) -> Figures:
        rgba = to_float(batch["image"])
        with torch.autocast(rgba.device.type, enabled=False):
            rgba = vary_images(rgba) if self.training else rgba
        image, scan = self.network.image(rgba), self.network.scan(batch["scan"])
        with torch.autocast(rgba.device.type, enabled=False):
            measured = batch["depth"] > 0
            error = (image.scalar - batch["depth"].clamp(min=1).log()).abs()
            apart = (batch["place"] - _rivals(batch["place"])).norm(dim=1) > self.settings.radius
            chosen = choose(scan.features, scan.scalar, batch["cells"])
            figures = {
                "depth": masked_mean(error, measured),
                **cell_losses(image.features, scan.features, chosen, batch, apart),
                **pose_loss(image.features, chosen, batch, self.cells),
                **self._place_losses(image, scan, chosen, batch),
            }
        total = torch.stack([weight * figures[name] for name, weight in WEIGHTS.items()]).sum()
        return {"loss": total, **figures}

    def get_extra_state(self) -> dict[str, tuple[Tensor, ...]]:
        return {name: tuple(pairs) for name, pairs in self._memory.items()}

    def set_extra_state(self, state: dict[str, tuple[Tensor, ...]]) -> None:
        device = next(self.parameters()).device
        self._memory = {
            name: Pairs(*(t.to(device) for t in parts)) for name, parts in state.items()
        }

    def _place_losses(self, image: Cells, scan: Cells, chosen: Chosen, batch: Batch) -> Figures:
        strips = Pairs(*map(from_all_ranks, (image.strips, scan.strips, batch["place"])))
        cells = Pairs(image.features, _drawn(chosen, batch, image.features), batch["place"])
        shift, used = from_all_ranks(batch["shift"]), (batch["cells"] >= 0).sum(1) >= 30
        return {
            **strip_losses(strips, self._with_memory("strips", strips), shift, self.settings),
            **verdict_loss(cells, self._with_memory("cells", cells), used, self.settings.radius),
        }

    def _with_memory(self, name: str, new: Pairs) -> Pairs:
        if not self.training:
            return new
        known = new.before(self._memory.get(name))
        self._memory[name] = known.remembered(MEMORY)
        return known


def cell_losses(
    image: Tensor, scan: Tensor, chosen: Chosen, batch: Batch, apart: Tensor
) -> Figures:
    """Each chosen scan cell must pick out its place in the image, and that place must pick it.

    The cells of the example's rival are further negatives, where `apart` allows.
    """
    rows, columns = image.shape[2:]
    used, cells = batch["cells"] >= 0, batch["cells"].clamp(min=0)
    corners, shares = _bilinear(batch["targets"], rows, columns)
    image, scan = image.flatten(2).transpose(1, 2), scan.flatten(2).transpose(1, 2)
    each = torch.arange(len(image), device=image.device)[:, None]
    from_image = functional.normalize(
        (image[each[..., None], corners] * shares[..., None]).sum(2), dim=2
    )

    def against(queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        queries = queries / CELL_TEMPERATURE
        own = queries @ keys.transpose(1, 2)
        other = (queries @ _rivals(keys).transpose(1, 2)).logsumexp(2)
        return own, torch.logaddexp(own.logsumexp(2), other.masked_fill(~apart[:, None], -1e4))

    logits, total = against(chosen.features, image)
    at_corners = logits.gather(2, corners) - total[..., None]
    back, back_total = against(from_image, scan)
    loss = back_total - back.gather(2, cells[..., None])[..., 0] - (at_corners * shares).sum(2)
    mass = at_corners.detach().exp().sum(2).clamp(0, 1)
    doubt = functional.binary_cross_entropy_with_logits(chosen.matchability, mass, reduction="none")
    hit = (logits.argmax(2, keepdim=True) == corners).any(2).float()
    return {
        "cell": masked_mean(loss, used) / 2,
        "matchability": masked_mean(doubt, used),
        "cell_hits": masked_mean(hit, used),
    }


def pose_loss(image: Tensor, chosen: Chosen, batch: Batch, cells: ViewCamera) -> Figures:
    """The true pose must score above poses near it, by the score that the localizer climbs.

    Cell losses alone leave most cells, those on roads and walls, preferring the scan's own
    viewpoint. Together they would outvote the few that show the true one.
    """
    count, device = len(image), image.device
    spread = torch.tensor([1.8, 0.4, 0.008], device=device)
    scattered = spread * torch.randn(count, WRONG_POSES, 3, device=device)
    scattered[:, ::5] *= 3
    towards_scan = functional.pad(batch["origin"][:, None, :2], (0, 1))
    shares = torch.tensor([0, -0.5, -0.25, 0.25, 0.5, 0.75, 1], device=device)[:, None]
    offsets = torch.cat([shares * towards_scan, scattered], dim=1)

    fx, fy, cx, cy = cells.intrinsics
    x, y = (batch["points"][:, :, None, :2] - offsets[:, None, :, :2]).unbind(3)
    u = cx - fx * (torch.atan2(y, x) - offsets[:, None, :, 2])
    v = cy - fy * batch["points"][..., 2:] / torch.hypot(x, y).clamp(min=0.5)
    low = batch["targets"].masked_fill(batch["cells"][..., None] < 0, cells.width).amin(1)
    high = batch["targets"].amax(1)
    targets = torch.stack([u, v], dim=3).clamp(low[:, None, None], high[:, None, None])
    corners, parts = _bilinear(targets.flatten(1, 2), cells.height, cells.width)

    cosines = chosen.features @ image.flatten(2)
    sampled = (cosines.gather(2, corners.view(*cosines.shape[:2], -1)).view_as(parts) * parts).sum(
        2
    )
    scores = (chosen.weights[:, None] @ sampled.view_as(u))[:, 0]
    error = (offsets * offsets.new_tensor([1, 1, 30])).norm(dim=2)
    loss = functional.cross_entropy(POSE_SHARPNESS * scores, (-((error / 0.3) ** 2) / 2).softmax(1))
    return {"pose": loss, "pose_error": error.gather(1, scores.argmax(1, keepdim=True)).mean()}


def _drawn(chosen: Chosen, batch: Batch, like: Tensor) -> Tensor:
    """The chosen scan cells' weighted features, summed in the image cells that they fall on."""
    weighted = chosen.features * chosen.weights[..., None]
    corners, shares = _bilinear(batch["targets"], *like.shape[2:])
    parts = (weighted[:, :, None] * shares[..., None]).flatten(1, 2).transpose(1, 2)
    index = corners.flatten(1)[:, None].expand_as(parts)
    return like.new_zeros(like.shape).flatten(2).scatter_add(2, index, parts).view(like.shape)


def _rivals(values: Tensor) -> Tensor:
    """A batch with each two examples swapped. An odd last one meets itself."""
    return values[(torch.arange(len(values), device=values.device) ^ 1).clamp(max=len(values) - 1)]


def _bilinear(targets: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """The four cells around each (column, row), with their shares."""
    u, v = targets[..., 0].clamp(0, columns - 1.001), targets[..., 1].clamp(0, rows - 1.001)
    first, a, b = v.long() * columns + u.long(), u.frac(), v.frac()
    corners = torch.stack([first, first + 1, first + columns, first + columns + 1], dim=2)
    return corners, torch.stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b], dim=2)
