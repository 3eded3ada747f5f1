"""The presets: each method's network, examples and objective."""

from pathlib import Path

from torch import nn

from cmpr_ros.networks.cells import CellNetwork
from cmpr_ros.networks.whole_view import WholeViewNetwork
from cmpr_ros.training.cell_objective import CellObjective
from cmpr_ros.training.cell_pairs import CellPairs
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.objective import Examples

Network = CellNetwork | WholeViewNetwork


def make_network(config: TrainConfig, pretrained: bool) -> Network:
    return CellNetwork(config.backbone, config.camera, pretrained)


def make_objective(config: TrainConfig, network: Network) -> nn.Module:
    return CellObjective(network, config.loss)


def make_examples(config: TrainConfig, corpus: Corpus, cache: Path) -> Examples:
    return CellPairs(corpus.store, config.camera)
