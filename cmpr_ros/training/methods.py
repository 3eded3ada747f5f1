"""The presets: each method's network, examples and objective."""

from pathlib import Path

import torch
from torch import nn

from cmpr_ros.errors import InputError
from cmpr_ros.networks.cells import CellNetwork
from cmpr_ros.networks.layers import fold
from cmpr_ros.networks.whole_view import (
    Colour,
    DepthEncoding,
    DivChannels,
    ViewEncoder,
    WholeViewNetwork,
)
from cmpr_ros.shipped import model_folder
from cmpr_ros.training.cell_objective import CellObjective
from cmpr_ros.training.cell_pairs import CellPairs
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.depth_pairs import DepthObjective, DepthPairs
from cmpr_ros.training.graphs import read_weights
from cmpr_ros.training.mining import MinedPairs
from cmpr_ros.training.objective import Examples
from cmpr_ros.training.view_pairs import ViewObjective, ViewPairs
from cmpr_ros.views.layout import cell_camera

Network = CellNetwork | WholeViewNetwork


def make_network(config: TrainConfig, pretrained: bool) -> Network:
    """The network. If `pretrained`, with its backbone's weights or those that it starts from."""
    download = pretrained and not config.start_from

    def encoder(scaling: nn.Module) -> ViewEncoder:
        return ViewEncoder(scaling, config.backbone, config.aggregator, config.camera, download)

    if config.method == "geounipr":
        return WholeViewNetwork(encoder(Colour()), encoder(DivChannels(config.channels)))
    if config.method == "dxpr":
        shared = encoder(DepthEncoding(config.dxpr.encoding, config.camera))
        return WholeViewNetwork(shared, shared)
    network = CellNetwork(config.backbone, config.camera, download)
    if config.start_from:
        fold(network)
        if pretrained:
            _load_exported(network, model_folder(config.start_from))
    return network


def make_objective(config: TrainConfig, network: Network) -> nn.Module:
    """A module that turns a batch into `Figures`."""
    if isinstance(network, CellNetwork):
        return CellObjective(network, config.loss, cell_camera(config.camera))
    return (
        DepthObjective(network, config.dxpr)
        if config.method == "dxpr"
        else ViewObjective(network, config.loss)
    )


def make_examples(config: TrainConfig, corpus: Corpus, cache: Path) -> Examples:
    """What fills the batches."""
    if config.method == "dxpr":
        return DepthPairs(corpus, MinedPairs(corpus.store, config, cache))
    return (
        CellPairs(corpus.store, config.camera)
        if config.method == "default"
        else ViewPairs(corpus.store, config)
    )


def _load_exported(network: CellNetwork, folder: Path) -> None:
    for name, encoder in network.named_children():
        weights = read_weights(folder / f"{name}.onnx")
        state = {
            key.removeprefix("encoder."): torch.tensor(value) for key, value in weights.items()
        }
        wanted = encoder.state_dict()
        if unfit := [
            key for key in wanted if key not in state or state[key].shape != wanted[key].shape
        ]:
            raise InputError(
                f"{folder} does not fit this config's camera and backbone (at {name}.{unfit[0]})"
            )
        encoder.load_state_dict({key: state[key] for key in wanted})
