"""A pass around a town, as a recording."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.sensors import Camera, Image, Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, rigid
from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.outgoing import Outgoing, build, loaded_ahead, outgoing
from cmpr_ros.recordings.recording import (
    SIMULATION_TOPIC,
    Poses,
    Reading,
    Recording,
    RecordingSettings,
)
from cmpr_ros.simulation.sensors import take_image, take_scan
from cmpr_ros.simulation.settings import LIGHTS, PassSettings
from cmpr_ros.simulation.town import Town

BASE_FROM_LIDAR = rigid(translation=(0, 0, 1.8))
BASE_FROM_CAMERA = from_euler(pitch=0.03, translation=(0.4, 0, 1.5)) @ BODY_FROM_OPTICAL
FIRST_DAY = 1_700_000_000 * SECOND


class SimulatedDrive(Recording):
    """Sensors are ray-cast when their readings are loaded."""

    def __init__(self, settings: PassSettings) -> None:
        self.name = f"simulated town {settings.town}, day {settings.day}"
        self.path, self.settings, self._pass = Path(self.name), RecordingSettings(), settings
        self._town = Town(settings.town, settings.length)
        self._solids = self._town.solids(settings.day)
        self._start = FIRST_DAY + settings.day * 86_400 * SECOND
        self._mount = from_euler(yaw=math.radians(settings.camera_yaw)) @ BASE_FROM_CAMERA
        self._camera = Camera(pinhole(512, 192, min(settings.fov, 150)), self._mount)

    def files(self) -> list[Path]:
        return []

    def is_simulated(self) -> bool:
        return True

    def scans(self) -> Iterator[Reading[Scan]]:
        return (Reading(s, partial(self._scan, s)) for s in self._stamps(self._pass.lidar_rate))

    def images(self) -> Iterator[Reading[Image]]:
        return (Reading(s, partial(self._image, s)) for s in self._stamps(self._pass.camera_rate))

    def scan_count(self) -> int:
        return len(self._stamps(self._pass.lidar_rate))

    def image_count(self) -> int:
        return len(self._stamps(self._pass.camera_rate))

    def poses(self) -> Poses:
        return Poses(self._pose, self._start, self._stamps(1000)[-1], source=self.name)

    def write(self, path: Path) -> None:
        """Store the pass as an ordinary bag, with a message that marks it as simulated."""
        mark = Outgoing(self._start, SIMULATION_TOPIC, build("std_msgs/msg/String", self.name))
        messages = outgoing(loaded_ahead(self.images()), loaded_ahead(self.scans()), self.poses())
        write_bag(path, itertools.chain([mark], messages))

    def _stamps(self, rate: float) -> range:
        end = self._start + round(self._pass.length / self._pass.speed * SECOND)
        return range(self._start, end, round(SECOND / rate)) if rate else range(0)

    def _pose(self, stamp: int) -> Array:
        """The vehicle speeds up and slows down, and weaves within its lane."""
        settings, seconds = self._pass, (stamp - self._start) / SECOND
        phase, way = 0.3 * seconds + settings.day, -1 if settings.reverse else 1
        along = settings.speed * (seconds + 0.6 * math.sin(phase))
        pose = self._town.route.pose(
            way * along, way * (0.3 * math.sin(1.7 * phase) - settings.lane)
        )
        return pose @ from_euler(yaw=math.pi * settings.reverse)

    def _scan(self, stamp: int) -> Scan:
        rng = np.random.default_rng([self._pass.town, stamp])
        return take_scan(
            self._town, self._solids, self._pose(stamp), BASE_FROM_LIDAR, self._pass.beams, rng
        )

    def _image(self, stamp: int) -> Image:
        rng, lens = np.random.default_rng([self._pass.town, stamp]), self._camera.lens
        light, sun = LIGHTS[self._pass.light], 1 + 2.4 * self._pass.day
        pixels = take_image(
            self._town, self._solids, self._pose(stamp) @ self._mount, lens, light, sun, rng
        )
        return Image(pixels, self._camera)
