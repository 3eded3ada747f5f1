"""What every model offers at run time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode, ScanCode
from cmpr_ros.encoding.manifest import Manifest
from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.parallel import cores
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.image_view import ImageView

Surroundings = tuple[Cloud, Sequence[Cloud]]
"""A keyframe's cloud and its neighbours', all in its frame."""


class Model(ABC):
    """A model folder, with each graph loaded when it is first needed."""

    def __init__(self, folder: Path, manifest: Manifest, settings: ModelSettings) -> None:
        self.folder, self.manifest, self.settings = folder, manifest, settings
        self.threads = settings.threads or min(cores(), 8)

    @cached_property
    def image_graph(self) -> Graph:
        """One image at a time gets all threads."""
        return Graph(self.folder, "image", self.settings.device, self.threads)

    @cached_property
    def scan_graph(self) -> Graph:
        """Keyframes are encoded side by side, on one thread each."""
        return Graph(self.folder, "scan", self.settings.device, 1)

    @property
    @abstractmethod
    def view_yaws(self) -> Array:
        """The heading of each of a keyframe's views, in radians."""

    @abstractmethod
    def neighbours_wanted(self, cloud: Cloud) -> int:
        """How many keyframes on each side are joined with this one."""

    @abstractmethod
    def encode_image(self, view: ImageView) -> ImageCode:
        """Encode an image in the canonical camera."""

    @abstractmethod
    def encode_scans(self, scans: Sequence[Surroundings]) -> list[ScanCode]:
        """Encode a batch of keyframes at every heading."""
