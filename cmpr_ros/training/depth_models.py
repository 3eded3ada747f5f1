"""DXPR's camera depth model as a folder that the run time can load."""

import shutil
from pathlib import Path

import torch
from torch import Tensor, nn

from cmpr_ros.encoding.camera_depth import DEPTH_ANYTHING_SIZE
from cmpr_ros.errors import InputError
from cmpr_ros.networks.whole_view import standardised
from cmpr_ros.shipped import model_folder
from cmpr_ros.training.graphs import write_graphs
from cmpr_ros.training.photometric import to_float


class DepthAnythingGraph(nn.Module):
    """RGB bytes in, metres out."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, rgb: Tensor) -> Tensor:
        return self.model(pixel_values=standardised(to_float(rgb))).predicted_depth


def write_depth_model(source: str, folder: Path) -> None:
    """Copy the shipped model, or export Depth Anything V2 from a hub id or a folder."""
    if source == "default":
        shutil.copytree(model_folder(source), folder, dirs_exist_ok=True)
        return
    try:
        from transformers import DepthAnythingForDepthEstimation
    except ImportError as error:
        raise InputError("Depth Anything needs: pip install transformers") from error
    try:
        model = DepthAnythingForDepthEstimation.from_pretrained(str(Path(source).expanduser()))
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the depth model '{source}': {str(error).splitlines()[0]}"
        ) from error
    if model.config.depth_estimation_type != "metric":
        raise InputError(f"'{source}' gives relative depth; use one of the Metric models")
    folder.mkdir(parents=True, exist_ok=True)
    example = torch.zeros((1, *DEPTH_ANYTHING_SIZE[::-1], 3), dtype=torch.uint8)
    write_graphs(DepthAnythingGraph(model), example, ["depth"], folder, "depth")
