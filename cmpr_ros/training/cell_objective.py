"""The default model's losses: cell against cell, strip against strip, view against view."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cmpr_ros.networks.cells import CellNetwork
from cmpr_ros.training.config import PlaceLossSettings
from cmpr_ros.training.losses import distances, from_all_ranks, negative_weights, sc_infonce
from cmpr_ros.training.objective import Batch, Figures
from cmpr_ros.training.photometric import to_float, vary_images
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import CELL_TEMPERATURE, POSE_SHARPNESS

STRIP_TEMPERATURE = 0.08
WEIGHTS = {
    "cell": 1.0,
    "depth": 2.0,
    "strip": 0.3,
    "place": 0.1,
    "matchability": 0.1,
    "pose": 0.7,
    "verdict": 0.3,
}
VERDICT_SHARPNESS = 25.0
WRONG_POSES = 40
TURNS = 4
"""Cells of heading to each side that a wrong place may choose from."""


class CellObjective(nn.Module):
    """The network with its losses."""

    def __init__(
        self, network: CellNetwork, settings: PlaceLossSettings, cells: ViewCamera
    ) -> None:
        super().__init__()
        self.network, self.settings, self.cells = network, settings, cells

    def forward(self, batch: Batch) -> Figures:
        rgba = to_float(batch["image"])
        with torch.autocast(rgba.device.type, enabled=False):
            rgba = vary_images(rgba) if self.training else rgba
        image, scan = self.network.image(rgba), self.network.scan(batch["scan"])
        with torch.autocast(rgba.device.type, enabled=False):
            measured = batch["depth"] > 0
            error = (image.scalar - batch["depth"].clamp(min=1).log()).abs()
            apart = distances(batch["place"]) > self.settings.radius
            figures = {
                "depth": _mean(error, measured),
                **cell_losses(image.features, scan.features, scan.scalar, batch, apart),
                **pose_loss(image.features, scan.features, scan.scalar, batch, self.cells),
                **verdict_loss(image.features, scan.features, scan.scalar, batch, apart),
                **self._strip_losses(image.strips, scan.strips, batch),
            }
        total = torch.stack([weight * figures[name] for name, weight in WEIGHTS.items()]).sum()
        return {"loss": total, **figures}

    def _strip_losses(self, image: Tensor, scan: Tensor, batch: Batch) -> Figures:
        image, scan, shift, places = map(
            from_all_ranks, (image, scan, batch["shift"], batch["place"])
        )
        count, strips = image.shape[:2]
        own, steps = (
            torch.arange(count, device=image.device),
            torch.arange(strips, device=image.device),
        )
        cosines = torch.einsum("isd,jtd->ijst", image, scan)
        seen, distance = image.detach().norm(dim=2) > 0.5, distances(places)

        # Parallax moves things by a strip or so, so both strips around the true place count.
        logits = cosines / STRIP_TEMPERATURE
        logits = logits + negative_weights(distance, self.settings).log()[:, :, None, None]
        away = (
            torch.arange(scan.shape[1], device=image.device) - (shift[:, None] + steps)[..., None]
        )
        right = logits[own, own].masked_fill(away.abs() > 1, -1e4).logsumexp(2)
        strip = _mean(logits.logsumexp((1, 3)) - right, seen)

        shifts = range(scan.shape[1] - strips + 1)
        views = torch.stack([cosines.diagonal(k, 2, 3).sum(2) for k in shifts], dim=2)
        views = views / seen.sum(1).clamp(min=1)[:, None, None]
        aligned = views[own, own, shift.round().long().clamp(0, len(shifts) - 1)]
        best = views.amax(2)
        found = distance[own, best.argmax(1)] <= self.settings.radius
        place = sc_infonce(best.diagonal_scatter(aligned), distance, self.settings)
        return {"strip": strip, "place": place, "recall_in_batch": found.float().mean()}


def cell_losses(
    image: Tensor, scan: Tensor, matchability: Tensor, batch: Batch, apart: Tensor
) -> Figures:
    """Each chosen scan cell must pick out its place in the image, and that place must pick it.

    The cells of the example's rival are further negatives, where `apart` allows.
    """
    rows, columns, apart = *image.shape[2:], _rivals(apart).diagonal()
    used, cells = batch["cells"] >= 0, batch["cells"].clamp(min=0)
    corners, shares = _bilinear(batch["targets"], rows, columns)
    image, scan = image.flatten(2).transpose(1, 2), scan.flatten(2).transpose(1, 2)
    each = torch.arange(len(image), device=image.device)[:, None]
    from_scan = scan[each, cells]
    from_image = functional.normalize(
        (image[each[..., None], corners] * shares[..., None]).sum(2), dim=2
    )

    def against(queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        queries = queries / CELL_TEMPERATURE
        own = queries @ keys.transpose(1, 2)
        other = (queries @ _rivals(keys).transpose(1, 2)).logsumexp(2)
        return own, torch.logaddexp(own.logsumexp(2), other.masked_fill(~apart[:, None], -1e4))

    logits, total = against(from_scan, image)
    at_corners = logits.gather(2, corners) - total[..., None]
    back, back_total = against(from_image, scan)
    loss = back_total - back.gather(2, cells[..., None])[..., 0] - (at_corners * shares).sum(2)
    mass = at_corners.detach().exp().sum(2).clamp(0, 1)
    predicted = matchability.flatten(1).gather(1, cells)
    doubt = functional.binary_cross_entropy_with_logits(predicted, mass, reduction="none")
    hit = (logits.argmax(2, keepdim=True) == corners).any(2).float()
    return {
        "cell": _mean(loss, used) / 2,
        "matchability": _mean(doubt, used),
        "cell_hits": _mean(hit, used),
    }


def pose_loss(
    image: Tensor, scan: Tensor, matchability: Tensor, batch: Batch, cells: ViewCamera
) -> Figures:
    """The true pose must score above poses near it, by the score that the localizer climbs.

    Cell losses alone leave most cells, those on roads and walls, preferring the scan's own
    viewpoint. Together they would outvote the few that show the true one.
    """
    count, device, chosen = len(image), image.device, batch["cells"].clamp(min=0)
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

    each = torch.arange(count, device=device)[:, None]
    cosines = scan.flatten(2).transpose(1, 2)[each, chosen] @ image.flatten(2)
    sampled = (
        cosines.gather(2, corners.view(count, chosen.shape[1], -1)).view_as(parts) * parts
    ).sum(2)
    scores = (_weights(matchability, batch)[:, None] @ sampled.view_as(u))[:, 0]
    error = (offsets * offsets.new_tensor([1, 1, 30])).norm(dim=2)
    loss = functional.cross_entropy(POSE_SHARPNESS * scores, (-((error / 0.3) ** 2) / 2).softmax(1))
    return {"pose": loss, "pose_error": error.gather(1, scores.argmax(1, keepdim=True)).mean()}


def verdict_loss(
    image: Tensor, scan: Tensor, matchability: Tensor, batch: Batch, apart: Tensor
) -> Figures:
    """Every true pair must score above every scan laid over another image, at its best heading.

    Pairs of all rigs and lights compete, so that one threshold can serve them all.
    """
    each = torch.arange(len(image), device=image.device)[:, None]
    chosen = scan.flatten(2).transpose(1, 2)[each, batch["cells"].clamp(min=0)]
    weighted = chosen * _weights(matchability, batch)[..., None]
    corners, shares = _bilinear(batch["targets"], *image.shape[2:])
    drawn = image.new_zeros(len(image), image[0, 0].numel(), image.shape[1]).index_put(
        (each[..., None], corners), weighted[:, :, None] * shares[..., None], accumulate=True
    )
    drawn = drawn.transpose(1, 2).reshape(image.shape)
    turned = torch.stack([drawn.roll(turn, 3).flatten(1) for turn in range(-TURNS, TURNS + 1)])
    scores, used = turned @ image.flatten(1).T, (batch["cells"] >= 0).sum(1) >= 30
    right, wrong = scores[TURNS].diagonal(), scores.amax(0).masked_fill(~apart | ~used[:, None], -9)
    hardest = (VERDICT_SHARPNESS * wrong).logsumexp((0, 1))
    return {
        "verdict": _mean(functional.softplus(hardest - VERDICT_SHARPNESS * right), used),
        "right_score": _mean(right, used),
        "wrong_score": wrong.max().clamp(min=-1),
    }


def _rivals(values: Tensor) -> Tensor:
    """A batch with each two examples swapped. An odd last one meets itself."""
    return values[(torch.arange(len(values), device=values.device) ^ 1).clamp(max=len(values) - 1)]


def _weights(matchability: Tensor, batch: Batch) -> Tensor:
    """The chosen cells' shares of a score."""
    cells = batch["cells"]
    weights = matchability.flatten(1).gather(1, cells.clamp(min=0)).sigmoid() * (cells >= 0)
    return weights / weights.sum(1, keepdim=True).clamp(min=1e-3)


def _bilinear(targets: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """The four cells around each (column, row), with their shares."""
    u, v = targets[..., 0].clamp(0, columns - 1.001), targets[..., 1].clamp(0, rows - 1.001)
    first, a, b = v.long() * columns + u.long(), u.frac(), v.frac()
    corners = torch.stack([first, first + 1, first + columns, first + columns + 1], dim=2)
    return corners, torch.stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b], dim=2)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
