"""What dataset folders share: numbered scan and image files."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image, Scan
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.recordings.calibration import read_calibration
from cmpr_ros.recordings.images import read_image
from cmpr_ros.recordings.pose_files import poses_of, read_pose_file
from cmpr_ros.recordings.recording import Poses, Reading, Recording, RecordingSettings


@dataclass(frozen=True)
class Rig:
    """A rectified camera: its 3x3 matrix, and its optical frame in the robot's."""

    intrinsics: Array
    base_from_camera: Array


class FolderRecording(Recording):
    """A drive whose files are joined by their number. A frame's scan and image share a stamp."""

    POINT_VALUES = 4

    def __init__(self, path: Path, settings: RecordingSettings) -> None:
        self.path, self.settings = path, settings
        self.name = f"{path.parent.name}/{path.name}"
        self._override = read_calibration(settings.calibration)

    @staticmethod
    @abstractmethod
    def matches(folder: Path) -> bool:
        """Whether a folder is one drive in this layout."""

    @abstractmethod
    def scan_folder(self) -> Path:
        """Where the scans are."""

    @abstractmethod
    def image_folder(self) -> Path:
        """Where the images are."""

    @abstractmethod
    def rig(self, frame: int) -> Rig:
        """The camera of a frame."""

    @abstractmethod
    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        """Frame numbers with map_from_base."""

    @cached_property
    def base_from_lidar(self) -> Array:
        """The LiDAR's mount."""
        return np.eye(4)

    def frame_times(self) -> list[int]:
        """Nanoseconds by frame number. Without them, frames are 0.1 s apart."""
        return []

    def world(self) -> str:
        """The name of the origin of the poses."""
        return f"the start of {self.name}"

    def from_kitti_pose(self, matrix: Array) -> Array:
        """map_from_base from a row of a KITTI pose file."""
        return matrix

    def stamp(self, frame: int) -> int:
        """The time of a frame."""
        if not self._times:
            return frame * SECOND // 10
        if frame >= len(self._times) or self._times[frame] < 0:
            raise InputError(f"{self.path}: the timestamp file has no line for frame {frame}")
        return self._times[frame]

    def files(self) -> list[Path]:
        return _numbered(self.scan_folder(), ".bin")

    def scans(self) -> Iterator[Reading[Scan]]:
        for path in self.files():
            yield Reading(self.stamp(int(path.stem)), partial(self._scan, path))

    def images(self) -> Iterator[Reading[Image]]:
        folder = self.image_folder()
        camera = next(part for part in reversed(folder.parts) if not part.startswith("data"))
        for path in _numbered(folder, ".png", ".jpg"):
            yield Reading(self.stamp(int(path.stem)), partial(self._image, path, camera), camera)

    def scan_count(self) -> int:
        return sum(1 for _ in self.scans())

    def image_count(self) -> int:
        return sum(1 for _ in self.images())

    def poses(self) -> Poses:
        gap = self.settings.max_pose_gap
        if path := self.settings.poses:
            return poses_of(
                read_pose_file(Path(path), self._scan_stamps, self.from_kitti_pose, gap), path
            )
        known = (item for item in self.frame_poses() if item[0] < (len(self._times) or np.inf))
        trajectory = Trajectory(((self.stamp(frame), pose) for frame, pose in known), gap)
        return poses_of(trajectory, self.name, world=self.world())

    def _scan_stamps(self) -> list[int]:
        return [scan.stamp for scan in self.scans()]

    def sources(self) -> list[str]:
        return [f"layout: {type(self).__name__}"]

    @cached_property
    def _times(self) -> list[int]:
        return self.frame_times()

    def _scan(self, path: Path) -> Scan:
        if path.stat().st_size % (4 * self.POINT_VALUES):
            raise InputError(f"{path} is cut short, or is not {self.POINT_VALUES} floats a point")
        points = np.fromfile(path, "<f4").reshape(-1, self.POINT_VALUES)
        mount = self._override.base_from_lidar
        times = points[:, 5] if self.POINT_VALUES > 5 else None
        return Scan(
            points[:, :3], points[:, 3], self.base_from_lidar if mount is None else mount, times
        )

    def _image(self, path: Path, name: str) -> Image:
        pixels = read_image(path)
        height, width = pixels.shape[:2]
        rig = self.rig(int(path.stem))
        (fx, _, cx), (_, fy, cy) = rig.intrinsics[:2].tolist()
        camera = Camera(Lens(width, height, fx, fy, cx, cy), rig.base_from_camera, name=name)
        return Image(pixels, self._override.applied_to(camera, self.settings.rectification))


def _numbered(folder: Path, *suffixes: str) -> list[Path]:
    files = [p for p in folder.glob("*") if p.suffix in suffixes and p.stem.isdigit()]
    if not files:
        raise InputError(f"{folder} holds no numbered {suffixes[0]} files")
    return sorted(files, key=lambda path: int(path.stem))
