"""The nodes' parameters. Launch files import this, so it may need only NumPy and PyYAML."""

from collections.abc import Collection
from dataclasses import Field, dataclass, fields
from typing import Any

from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.localization.settings import LocalizerSettings
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.settings import Checked, setting


@dataclass(frozen=True)
class HandOffSettings(Checked):
    """How the localizer serves a navigation stack."""

    publish_tf: bool = setting(False, "broadcast the map-to-odom transform on /tf")
    transform_tolerance: float = setting(
        0.5, "seconds that this transform is dated ahead", above=-1e-9
    )


Parameters = dict[type, Collection[str] | None]
LOCALIZER: Parameters = {
    LocalizerSettings: None,
    ModelSettings: None,
    RecordingSettings: ("base_frame", "odom_frame", "calibration", "rectification"),
    HandOffSettings: None,
}
MAP_BUILDER: Parameters = {
    MapSettings: None,
    ModelSettings: None,
    RecordingSettings: ("base_frame", "map_frame", "calibration", "max_pose_gap"),
}


def parameter_fields(parameters: Parameters) -> list[Field[Any]]:
    """The named fields, or all, of each settings class."""
    return [
        f
        for cls, names in parameters.items()
        for f in fields(cls)
        if names is None or f.name in names
    ]
