"""Evening out the directions of a trained network's strips and cell features.

Training leaves most of their variance in a few directions, which tell the kind of scene and of rig.
The weak directions tell one place from the next, on an unseen rig too.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from cmpr_ros.networks.cells import FEATURES, CellNetwork
from cmpr_ros.training.cell_pairs import CellPairs
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.photometric import to_float

MOST_PAIRS, BATCH = 192, 8
STRIP_FLOOR, CELL_FLOOR = 0.002, 0.005
"""Added to each direction's share of the variance, so that noise is not blown up."""


@torch.no_grad()
def whiten(network: CellNetwork, config: TrainConfig, corpus: Corpus) -> None:
    """Change the last layers of a folded network, by what it makes of some training frames."""
    examples, rng = CellPairs(corpus.store, config.camera), np.random.default_rng(0)
    strips, cells = [], []
    for _ in range(0, min(MOST_PAIRS, corpus.trains.sum()), BATCH):
        batch = default_collate(examples(corpus.train.draw(BATCH, config.data, rng), rng, False))
        image, scan = network.image(to_float(batch["image"])), network.scan(batch["scan"])
        strips += [image.strips.flatten(0, 1), scan.strips.flatten(0, 1)]
        cells.append(image.features.permute(0, 2, 3, 1)[batch["depth"] > 0])
    of_strips, of_cells = _whitening(strips, STRIP_FLOOR), _whitening(cells, CELL_FLOOR)
    for encoder in (network.image, network.scan):
        _multiply(encoder.read_out.mix[0], of_strips)
        _multiply(encoder.head[-1], of_cells, FEATURES)


def _whitening(parts: list[Tensor], floor: float) -> Tensor:
    rows = torch.cat(parts)
    shares, directions = torch.linalg.eigh(rows.T @ rows / rows.square().sum())
    return directions * (shares[-1] / (shares + floor)).sqrt() @ directions.T


def _multiply(layer: nn.Module, matrix: Tensor, outputs: int | None = None) -> None:
    for parameter in layer.parameters():
        parameter[:outputs] = torch.tensordot(matrix, parameter[:outputs], 1)
