"""A map on disk, opened for reading."""

import math
from collections.abc import Collection
from functools import cached_property, lru_cache
from pathlib import Path

import faiss
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ScanCode
from cmpr_ros.file_names import plainly_named
from cmpr_ros.geometry.transforms import apply, from_pose
from cmpr_ros.mapping.manifest import StoredFile, checksum, read_manifest
from cmpr_ros.mapping.packing import PLACE, unpack_cloud, unpack_code
from cmpr_ros.mapping.records import Records, damaged
from cmpr_ros.views.cloud import Cloud

TABLE = np.dtype([("place", PLACE), ("scan_offset", "<i8"), ("code_offset", "<i8")])
CHECKED_AT_OPEN = 500_000_000
"""Larger files of records are checked record by record, as they are read."""
CACHED_CODES = 256


class Map:
    """Keyframes, numbered from 0. Only their poses and the index stay in memory."""

    def __init__(self, folder: str | Path, check_all: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self.manifest = manifest = read_manifest(self.folder)
        for file in manifest.files:
            by_record = file in (manifest.scans, manifest.codes) and file.size > CHECKED_AT_OPEN
            self._check(file, check_all or not by_record)
        table = np.load(self.folder / manifest.table.name)
        self.places = table["place"]
        """Each keyframe's `PLACE`."""
        self.positions = np.ascontiguousarray(self.places["pose"][:, :3])
        self.scans = Records(self.folder / manifest.scans.name, table["scan_offset"].tolist())
        self.codes = Records(self.folder / manifest.codes.name, table["code_offset"].tolist())
        codes, poses = self.codes, self.places["pose"]
        self._code = lru_cache(CACHED_CODES)(lambda i: unpack_code(codes[i]))
        self._pose = lru_cache(CACHED_CODES)(lambda i: from_pose(poses[i]))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def index(self) -> faiss.Index:
        """The views of all keyframes, mapped into memory."""
        with plainly_named(self.folder / self.manifest.index.name) as path:
            return faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)

    def load_index(self) -> None:
        """Read the index now, since a rebuild may replace its file before the first search."""
        _ = self.index

    def pose(self, i: int) -> Array:
        """map_from_cloud of a keyframe: the LiDAR's position, with the mapping robot's axes."""
        return self._pose(i)

    def code(self, i: int) -> ScanCode:
        """What the model made of a keyframe."""
        return self._code(i)

    def cloud(self, i: int) -> Cloud:
        """A keyframe's points, in its own frame."""
        return unpack_cloud(self.scans[i])

    def nearest(self, position: Array, radius: float, exclude: Collection[int] = ()) -> list[int]:
        """The keyframes within a distance, nearest first."""
        strip = np.flatnonzero(np.abs(self.positions[:, 0] - position[0]) < radius)
        distances = np.linalg.norm(self.positions[strip] - position, axis=1)
        near = strip[np.argsort(distances)[: np.count_nonzero(distances < radius)]]
        return [i for i in near.tolist() if i not in exclude]

    def length(self) -> float:
        """Metres driven."""
        steps = np.linalg.norm(np.diff(self.positions, axis=0), axis=1)
        return float(steps[np.diff(self.places["drive"]) == 0].sum())

    def overview(self, points: int) -> Array:
        """(N, 4) float64 x, y, z and brightness from 0 to 1: a sample of the whole map."""
        chosen = range(0, len(self), math.ceil(len(self) / 500))
        parts = []
        for i in chosen:
            cloud = self.cloud(i)
            step = max(math.ceil(len(cloud.xyz) * len(chosen) / points), 1)
            xyz = apply(self.pose(i), cloud.xyz[::step].astype(float))
            parts.append(np.column_stack([xyz, cloud.intensity[::step] / 255]))
        return np.concatenate(parts)

    def _check(self, file: StoredFile, content: bool) -> None:
        path = self.folder / file.name
        if (
            not path.is_file()
            or path.stat().st_size != file.size
            or (content and checksum(path) != file.crc32)
        ):
            raise damaged(path)
