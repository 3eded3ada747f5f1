"""Pairs of an image and a scan, cached on disk in the form that sampling needs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.recordings.pairing import nearest_scans
from cmpr_ros.recordings.recording import Reading, Recording
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import STEP, Cloud, base_from_cloud, to_cloud
from cmpr_ros.views.image_view import base_from_view, shrink
from cmpr_ros.views.scan_view import JOINED_WITHIN, neighbours_among

UNPOSED_SPACING = 4.0
"""Metres assumed between consecutive scans without poses, which may well show one spot."""


@dataclass(frozen=True)
class Frame:
    """An image and the scan nearest to it in time."""

    pixels: Array
    lens: Lens
    cloud: Cloud
    cloud_from_camera: Array

    @property
    def cloud_from_view(self) -> Array:
        """The level frame at the camera."""
        return base_from_view(self.cloud_from_camera)

    @property
    def camera_from_view(self) -> Array:
        """From that level frame to the optical one."""
        return invert(self.cloud_from_camera) @ self.cloud_from_view


PlacedFrame = tuple[Frame, Array | None]
"""A frame with map_from_cloud, where that is known."""


def recorded_frames(recording: Recording, camera: ViewCamera) -> Iterator[PlacedFrame]:
    """A recording's frames. Poses, where there are any, make up for the time between the two."""
    pose_at = poses.at if (poses := recording.poses_if_any()) else None
    last: Reading[Scan] | None = None
    for image_reading, scan_reading in nearest_scans(recording):
        at_image = pose_at(image_reading.stamp) if pose_at else None
        at_scan = pose_at(scan_reading.stamp) if pose_at else None
        motion = None if at_image is None or at_scan is None else invert(at_scan) @ at_image
        allowed = 0.03 if motion is None else 0.2
        if abs(image_reading.stamp - scan_reading.stamp) > allowed * SECOND:
            continue
        if scan_reading is not last:
            last, scan = scan_reading, scan_reading.load()
            cloud = to_cloud(scan, scan_reading.stamp, pose_at)
        image = image_reading.load()
        if (mount := image.camera.base_from_camera) is None:
            raise InputError(f"{recording.path} has no transform to the camera; give --calibration")
        cloud_from_base = invert(base_from_cloud(scan))
        frame = Frame(
            *shrink(image.pixels, image.camera.lens, camera),
            cloud,
            cloud_from_base @ (mount if motion is None else motion @ mount),
        )
        yield frame, None if at_scan is None else at_scan @ base_from_cloud(scan)


def write_drive(folder: Path, name: str, world: str, frames: Iterable[PlacedFrame]) -> None:
    """Cache a drive. Its index is written last, and marks it as whole."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, scans, last = [], -1, None
    for number, (frame, map_from_cloud) in enumerate(frames):
        scans, last = scans + (frame.cloud is not last), frame.cloud  # Cameras share a scan.
        points = np.round(frame.cloud.xyz / STEP).astype(np.int16)
        with (folder / f"{number}.npy").open("wb") as stream:
            for array in (frame.pixels, points, frame.cloud.intensity):
                np.save(stream, array)
        pose = None if map_from_cloud is None else map_from_cloud.tolist()
        mount, sparse = frame.cloud_from_camera.tolist(), frame.cloud.is_sparse()
        rows.append(
            {
                "lens": asdict(frame.lens),
                "mount": mount,
                "pose": pose,
                "sparse": sparse,
                "scan": scans,
            }
        )
    (folder / "index.part").write_text(json.dumps({"name": name, "world": world, "frames": rows}))
    (folder / "index.part").replace(folder / "index.json")


class FrameStore:
    """Cached drives as one numbered set of frames."""

    def __init__(self, folders: Sequence[Path]) -> None:
        indexes = [json.loads((folder / "index.json").read_text()) for folder in folders]
        self.names: list[str] = [index["name"] for index in indexes]
        self._folders = folders
        self._rows = [row for index in indexes for row in index["frames"]]
        counts = [len(index["frames"]) for index in indexes]
        self.drive = np.repeat(np.arange(len(counts)), counts)
        self.number = np.concatenate([np.arange(count) for count in counts])
        self.sparse = np.array([row["sparse"] for row in self._rows], bool)
        self.posed = np.array([row["pose"] is not None for row in self._rows], bool)
        self.map_from_cloud = np.array([row["pose"] or np.eye(4) for row in self._rows], float)

        # Each world, and each drive's frames without a pose, gets a level of its own on a fourth
        # axis. Unrelated coordinates are then never near each other.
        worlds = [index["world"] or str(i) for i, index in enumerate(indexes)]
        world = np.array([worlds.index(name) for name in worlds])[self.drive]
        level = 1e7 * np.where(self.posed, world, -1 - self.drive)
        self.places = np.column_stack([self.map_from_cloud[:, :3, 3], level])
        scan = np.array(
            [row.get("scan", n) for row, n in zip(self._rows, self.number, strict=True)]
        )
        self.places[~self.posed, 0] = UNPOSED_SPACING * scan[~self.posed]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, i: int) -> Frame:
        with self.path(i).open("rb") as stream:
            pixels, points, intensity = (np.load(stream) for _ in range(3))
        row = self._rows[i]
        lens = Lens(**{**row["lens"], "distortion": tuple(row["lens"]["distortion"])})
        cloud = Cloud(points * np.float32(STEP), intensity)
        return Frame(pixels, lens, cloud, np.array(row["mount"]))

    def path(self, i: int) -> Path:
        """The file of a frame."""
        return self._folders[self.drive[i]] / f"{self.number[i]}.npy"

    def map_from_view(self, i: int) -> Array:
        """The level frame at a posed frame's camera."""
        return self.map_from_cloud[i] @ base_from_view(np.array(self._rows[i]["mount"]))

    def around(self, i: int, radius: float) -> list[int]:
        """The other posed frames within a distance of a frame."""
        found = self._tree.query_ball_point(self.places[i], radius, return_sorted=True)
        return [j for j in found if j != i] if self.posed[i] else []

    def neighbours(self, i: int, each_side: int, without: int = -1) -> list[int]:
        """The frames whose scans a map would join with this one's."""
        apart = {
            j: float(np.linalg.norm(self.places[j] - self.places[i]))
            for j in self.around(i, JOINED_WITHIN)
            if self.drive[j] == self.drive[i] and j != without
        }
        return neighbours_among(apart, each_side)

    def crowding(self, frames: Array, radius: float) -> Array:
        """How many frames lie within a distance of each of these, itself included."""
        return self._tree.query_ball_point(self.places[frames], radius, return_length=True)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places)
