"""How a map is built."""

from dataclasses import dataclass

from cmpr_ros.settings import Checked, setting

DEFAULT_MAP = "~/.ros/cmpr_ros/map"


@dataclass(frozen=True)
class MapSettings(Checked):
    """Shared by build_map and the map-builder node."""

    out: str = setting(DEFAULT_MAP, "the map's folder")
    spacing: float = setting(3.0, "metres between keyframes; 0 keeps every scan", above=-1e-9)
