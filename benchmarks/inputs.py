"""The benchmarks' bags and maps, made once and kept, and how they are timed."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from cmpr_ros.api import build_map, open_recording
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.mapping.building import Drive, build
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.outgoing import loaded_ahead, outgoing
from cmpr_ros.recordings.recording import Recording
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings

T = TypeVar("T")
Rows = Iterator[tuple[str, ...]]


class Inputs:
    """Maps are kept by model, so a new model gets new ones."""

    def __init__(self, data: Path, work: Path, model: str) -> None:
        self.data, self.work, self.model = data, work, load_model(ModelSettings(model))
        self.maps = work / self.model.manifest.identity
        self.maps.mkdir(parents=True, exist_ok=True)

    def kitti(self) -> Path:
        """Validation drive 0013 as a bag."""
        if not (path := self.work / "kitti.db3").exists():
            drive = open_recording(self.data / "val/kitti_raw")
            write_bag(path, outgoing(loaded_ahead(drive.images()), drive.scans(), drive.poses()))
        return path

    def simulated(self, name: str, settings: PassSettings) -> Path:
        """A simulated pass as a bag."""
        if not (path := self.work / f"{name}.db3").exists():
            SimulatedDrive(settings).write(path)
        return path

    def map_of(self, bag: Path) -> Map:
        """A bag's map."""
        out = self.maps / bag.stem
        return Map(out) if out.exists() else build_map(bag, out=out, model=self.model.folder)

    def joined(self, name: str, sources: Iterable[Map | Recording]) -> Map:
        """One map of several maps and recordings."""
        if (out := self.maps / name).exists():
            return Map(out)
        parts = [s if isinstance(s, Map) else Drive(s, s.poses()) for s in sources]
        return build(parts, self.model, MapSettings(str(out)))

    def town_map(self) -> Map:
        """A simulated town with a 5 km loop."""
        return self.map_of(self.simulated("town", TOWN))


TOWN = PassSettings(town=11, length=5000, camera_rate=0, lidar_rate=2.5)


def milliseconds(work: Callable[[T], object], items: Iterable[T]) -> float:
    """The median time of some work, leaving out its first two runs."""
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[2:]))
