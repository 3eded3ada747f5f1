"""A training run's settings, as its YAML file gives them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cmpr_ros.errors import InputError
from cmpr_ros.networks.aggregators import AGGREGATORS
from cmpr_ros.networks.backbone import BackboneSettings
from cmpr_ros.networks.whole_view import CHANNELS, ENCODINGS
from cmpr_ros.settings import Checked, from_mapping, read_yaml, refuse_unknown, setting
from cmpr_ros.shipped import config_file
from cmpr_ros.views.camera import ViewCamera

TRAINING_SETTINGS = "training.json"
"""The file in a model folder that holds its run's settings."""


@dataclass(frozen=True)
class DataSettings(Checked):
    """Which frames train, and which only validate and calibrate."""

    train: tuple[str, ...] = setting((), "drives that train, by part of the name; empty for all")
    held_out: tuple[str, ...] = setting((), "drives that only validate, by part of the name")
    left_out: tuple[str, ...] = setting((), "frames never used, as NAME:NUMBER, counted from 0")
    held_out_share: float = setting(0.1, "the end of each training drive kept back", above=-1)
    first_frames: int = setting(0, "above 0, only this many frames of each drive", above=-1)
    pose_folder: str = setting("", "folder of DRIVE.txt pose files that replace a dataset's")
    simulated_frames: int = setting(0, "frames to simulate", above=-1)
    simulated_share: float = setting(0.0, "their share of each batch", above=-1)
    rivals: bool = setting(False, "draw frames in twos, from different places of one drive")


@dataclass(frozen=True)
class PlaceLossSettings(Checked):
    """The contrastive loss between whole views."""

    kind: str = setting("sc_hard", "loss", choices=("infonce", "sc_hard", "sc_hybrid"))
    temperature: float = setting(0.07, "divides the cosines", above=0)
    radius: float = setting(20.0, "metres beyond which two frames are full negatives", above=0)
    exclusion_radius: float = setting(3.0, "SC-Hybrid: metres within which none are", above=-1)
    power: float = setting(2.0, "SC-Hybrid: curvature between the radii", above=0)


@dataclass(frozen=True)
class DxprSettings(Checked):
    """DXPR's depth images, mining and loss."""

    encoding: str = setting("log", "how depth becomes three channels", choices=ENCODINGS)
    depth_model: str = setting("default", "'default', or Depth Anything's hub id or folder")
    align_scale: bool = setting(True, "scale each frame's camera depth to its scan")
    tolerance: float = setting(0.5, "metres within which two depths agree", above=0)
    relative_tolerance: float = setting(0.1, "or this share of the depth, if more", above=0)
    positive_distance: float = setting(5.0, "metres within which a pair is positive", above=0)
    positive_angle: float = setting(10.0, "and degrees", above=0)
    negative_distance: float = setting(20.0, "metres beyond which a pair is negative", above=0)
    least_overlap: float = setting(0.35, "makes a pair between those positive", above=0)
    margin: float = setting(0.2, "positive margin at no overlap")
    margin_slope: float = setting(-0.1, "its change at full overlap")
    alpha: float = setting(1.0, "sharpness over positives", above=0)
    beta: float = setting(50.0, "sharpness over negatives", above=0)
    miner_margin: float = setting(0.1, "pairs easier than this margin are dropped")

    @property
    def depth_kind(self) -> str:
        """The depth model's name in a manifest."""
        return "default" if self.depth_model == "default" else "depth_anything"


@dataclass(frozen=True)
class TrainConfig(Checked):
    """One run."""

    method: str = setting("default", "preset", choices=("default", "geounipr", "dxpr"))
    start_from: str = setting("", "model folder to fine-tune, or 'default' for the shipped one")
    seed: int = setting(0, "fixes the weights' start and every batch", above=-1)
    steps: int = setting(1000, "optimiser steps", above=0)
    batch: int = setting(8, "pairs in a step, on each rank", above=1)
    learning_rate: float = setting(1e-3, "peak rate of new layers", above=0)
    backbone_rate: float = setting(1e-4, "peak rate of the backbone's last block", above=0)
    block_decay: float = setting(1.0, "each earlier block's rate, as a share", above=0)
    weight_decay: float = setting(0.05, "of matrices", above=-1)
    muon: bool = setting(False, "Muon in place of AdamW for the new layers' matrices")
    mixed_precision: bool = setting(True, "bfloat16 on a GPU that has it")
    validate_every: int = setting(500, "steps between validations and checkpoints", above=0)
    aggregator: str = setting("salad", "the papers' presets: pooling", choices=AGGREGATORS)
    headings: int = setting(8, "the papers' presets: views of each keyframe in a map", above=0)
    channels: tuple[str, ...] = setting(CHANNELS, "GeoUniPR: the channels of the scan's view")
    range_image: bool = setting(False, "GeoUniPR: a spherical range image in place of DIV")
    camera: ViewCamera = field(default_factory=ViewCamera)
    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    data: DataSettings = field(default_factory=DataSettings)
    loss: PlaceLossSettings = field(default_factory=PlaceLossSettings)
    dxpr: DxprSettings = field(default_factory=DxprSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_unknown(self.channels, CHANNELS, "channels")
        if self.start_from and self.method != "default":
            raise InputError("start_from fine-tunes the default method only")
        if self.method == "default" and (
            self.camera != ViewCamera() or self.backbone.name != "dinov2"
        ):
            raise InputError("the default method needs the default camera and the dinov2 backbone")
        if not self.channels:
            raise InputError(f"channels is empty; list some of {', '.join(CHANNELS)}")

    @property
    def scan_camera(self) -> ViewCamera:
        """The papers' presets: the camera that scans are drawn into."""
        return replace(self.camera, projection="sphere") if self.range_image else self.camera


def read_config(path: Path) -> TrainConfig:
    """The settings in a YAML file, over those of the file that it `extends`."""
    return from_mapping(TrainConfig, _merged(path, depth=0), str(path))


def _merged(path: Path, depth: int) -> dict[str, Any]:
    own = read_yaml(path)
    if not (parent := str(own.pop("extends", ""))):
        return own
    if depth > 10:
        raise InputError(f"{path} extends itself")
    base = _merged(
        path.parent / parent if Path(parent).suffix else config_file(parent, "train"), depth + 1
    )
    nested = {
        key: {**base[key], **value}
        for key, value in own.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return {**base, **own, **nested}
