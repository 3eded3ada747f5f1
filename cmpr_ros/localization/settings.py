"""How images are localized."""

from dataclasses import dataclass

from cmpr_ros.localization.prior import Prior
from cmpr_ros.mapping.settings import DEFAULT_MAP
from cmpr_ros.settings import Checked, setting


@dataclass(frozen=True)
class LocalizerSettings(Checked):
    """Shared by the node, the commands and the Python API."""

    map: str = setting(DEFAULT_MAP, "the map's folder")
    top_k: int = setting(10, "candidates to report", above=0)
    single: bool = setting(False, "treat each image alone, with no tracking")
    prior: str = setting(
        "", "X,Y,RADIUS: a circle that the robot starts in, in metres in the map's frame"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        Prior.parse(self.prior)
