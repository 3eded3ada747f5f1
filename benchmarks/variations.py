"""A recording with its rig changed."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.sensors import Image, Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import apply, from_euler, invert, rigid
from cmpr_ros.recordings.recording import Poses, Reading, Recording, T


def _same(data: T) -> T:
    return data


class Varied(Recording):
    """Each change applies as a reading is loaded. The poses lose the name of their origin."""

    def __init__(
        self,
        source: Recording,
        scan: Callable[[Scan], Scan] = _same,
        image: Callable[[Image], Image] = _same,
        pose: Callable[[int], Array | None] | None = None,
    ) -> None:
        self.path, self.name, self.settings = source.path, source.name, source.settings
        self._source, self._scan, self._image = source, scan, image
        self._poses = Poses(pose, 0, 2**62) if pose else replace(source.poses(), world="")

    def files(self) -> list[Path]:
        return self._source.files()

    def scans(self) -> Iterator[Reading[Scan]]:
        return (Reading(r.stamp, partial(_changed, r, self._scan)) for r in self._source.scans())

    def images(self) -> Iterator[Reading[Image]]:
        return (replace(r, load=partial(_changed, r, self._image)) for r in self._source.images())

    def poses(self) -> Poses:
        return self._poses

    def scan_count(self) -> int:
        return self._source.scan_count()

    def image_count(self) -> int:
        return self._source.image_count()


def _changed(reading: Reading[T], change: Callable[[T], T]) -> T:
    return change(reading.load())


def turned(source: Recording, degrees: float) -> Varied:
    """The mapping vehicle faces another way: each scan and its pose are rotated about the LiDAR."""
    mount, at = next(source.scans()).load().base_from_lidar, source.poses().at
    turn = from_euler(yaw=math.radians(degrees))

    def pose(stamp: int) -> Array | None:
        return None if (found := at(stamp)) is None else found @ mount @ turn @ invert(mount)

    return Varied(source, lambda scan: replace(scan, xyz=apply(invert(turn), scan.xyz)), pose=pose)


def moved(source: Recording, shift: tuple[float, float, float]) -> Varied:
    """The same drive somewhere else."""
    at, by = source.poses().at, rigid(translation=shift)
    return Varied(source, pose=lambda stamp: None if (found := at(stamp)) is None else by @ found)


def elsewhere(source: Recording, number: int, left_out: Collection[int] = ()) -> Varied:
    """A recording moved far away. Frames without poses are strung out 10 m apart."""
    poses, shift = source.poses_if_any(), rigid(translation=(0, 20_000 * (number + 1), 0))
    skipped = {scan.stamp for i, scan in enumerate(source.scans()) if i in left_out}

    def pose(stamp: int) -> Array | None:
        found = poses.at(stamp) if poses else rigid(translation=(100 * stamp / SECOND, 0, 0))
        return None if found is None or stamp in skipped else shift @ found

    return Varied(source, pose=pose)


def half_the_beams(scan: Scan) -> Scan:
    """KITTI stores its beams one after another, each starting straight ahead."""
    azimuth = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) % math.tau
    beam = np.cumsum(np.diff(azimuth, prepend=0) < -math.pi)
    assert 60 <= beam[-1] <= 70, "the scan is not in the order of its beams"
    assert scan.intensity is not None
    return replace(scan, xyz=scan.xyz[beam % 2 == 0], intensity=scan.intensity[beam % 2 == 0])


def cut_to_60_degrees(image: Image) -> Image:
    """The middle of an image."""
    lens = image.camera.lens
    half = round(lens.fx * math.tan(math.radians(30)))
    left = round(lens.cx) - half
    camera = replace(image.camera, lens=replace(lens, width=2 * half, cx=lens.cx - left))
    return Image(image.pixels[:, left : left + 2 * half], camera)
