"""The default model's losses: cell against cell, strip against strip, view against view."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cmpr_ros.networks.cells import CellNetwork
from cmpr_ros.training.config import PlaceLossSettings
from cmpr_ros.training.losses import distances, from_all_ranks, negative_weights, sc_infonce
from cmpr_ros.training.objective import Batch, Figures
from cmpr_ros.training.photometric import to_float, vary_images
from cmpr_ros.views.layout import CELL_TEMPERATURE

STRIP_TEMPERATURE = 0.08
WEIGHTS = {"cell": 1.0, "depth": 2.0, "strip": 0.3, "place": 0.1, "matchability": 0.5}


class CellObjective(nn.Module):
    """The network with its losses."""

    def __init__(self, network: CellNetwork, settings: PlaceLossSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def forward(self, batch: Batch) -> Figures:
        rgba = to_float(batch["image"])
        with torch.autocast(rgba.device.type, enabled=False):
            rgba = vary_images(rgba) if self.training else rgba
        image, scan = self.network.image(rgba), self.network.scan(batch["scan"])
        with torch.autocast(rgba.device.type, enabled=False):
            measured = batch["depth"] > 0
            error = (image.scalar - batch["depth"].clamp(min=1).log()).abs()
            apart = distances(batch["place"]).roll(1, 1).diagonal() > self.settings.radius
            figures = {
                "depth": _mean(error, measured),
                **cell_losses(image.features, scan.features, scan.scalar, batch, apart),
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

    The cells of the batch's previous example are further negatives, where `apart` allows.
    """
    rows, columns = image.shape[2:]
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
        other = (queries @ keys.roll(1, 0).transpose(1, 2)).logsumexp(2)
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


def _bilinear(targets: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """The four cells around each (column, row), with their shares."""
    u, v = targets[..., 0].clamp(0, columns - 1.001), targets[..., 1].clamp(0, rows - 1.001)
    first, a, b = v.long() * columns + u.long(), u.frac(), v.frac()
    corners = torch.stack([first, first + 1, first + columns, first + columns + 1], dim=2)
    return corners, torch.stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b], dim=2)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
