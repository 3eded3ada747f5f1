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

    global_frame: str = setting(
        "", "the frame of all outputs; if empty, the map's own, or 'map' if that is the odometry's"
    )
    publish_tf: bool = setting(False, "broadcast the map-to-odom transform on /tf")
    transform_tolerance: float = setting(
        0.5, "seconds that this transform is dated ahead", above=-1e-9
    )


@dataclass(frozen=True)
class RestartSettings(Checked):
    """What the localizer keeps from one run to the next."""

    keep_last_fix: bool = setting(True, "start from the last run's fix, as a weak prior")


Parameters = dict[type, Collection[str] | None]
LOCALIZER: Parameters = {
    LocalizerSettings: None,
    ModelSettings: None,
    RecordingSettings: ("image_topic", "base_frame", "odom_frame", "calibration", "rectification"),
    HandOffSettings: None,
    RestartSettings: None,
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
