"""The folder layouts of KITTI raw, odometry, object and KITTI-360."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError, NoPosesError
from cmpr_ros.geometry.transforms import from_euler, from_rows, invert, rigid
from cmpr_ros.recordings.folder import FolderRecording, Rig
from cmpr_ros.recordings.recording import POSE_REMEDY
from cmpr_ros.recordings.tables import read_lines, read_table

EARTH_RADIUS = 6378137.0


class CalibrationFile:
    """A file of 'name: numbers' lines."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = (line.replace(":", " ", 1).split() for line in read_lines(path))
        self._values = {words[0]: words[1:] for words in lines if words}

    def matrix(self, name: str, columns: int) -> Array:
        """The three-row matrix of a name."""
        try:
            return np.array(self._values[name], float).reshape(3, columns)
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{self._path} has no '{name}' line with {3 * columns} numbers; "
                "use the dataset's own calibration download"
            ) from error

    def transform(self) -> Array:
        """The transform given as R and T."""
        return rigid(self.matrix("R", 3), self.matrix("T", 1)[:, 0])


def _rig(projection: Array, rectified_from_lidar: Array, base_from_lidar: Array) -> Rig:
    """A projection matrix holds the camera's offset from the reference camera too."""
    intrinsics = projection[:, :3]
    offset = rigid(translation=np.linalg.solve(intrinsics, projection[:, 3]))
    return Rig(intrinsics, base_from_lidar @ invert(offset @ rectified_from_lidar))


def _dates(folders: list[Path]) -> list[int]:
    """Nanoseconds by frame number, from the first folder with a timestamp file."""
    for path in (folder / "timestamps.txt" for folder in folders):
        if path.exists():
            try:
                dates = np.array([line.strip() for line in read_lines(path)], "datetime64[ns]")
            except ValueError as error:
                raise InputError(f"{path} holds a line that is not a date: {error}") from error
            return list(dates.astype(np.int64).tolist())
    return []


def _first_camera(folder: Path, names: list[str]) -> Path:
    return next((folder / name for name in names if (folder / name).is_dir()), folder / names[0])


class KittiRaw(FolderRecording):
    """A synced raw drive. The robot's frame is the IMU's; the map's axes are east, north, up."""

    @staticmethod
    def matches(folder: Path) -> bool:
        parts = ("velodyne_points", "image_02", "image_00")
        in_360 = folder.parent.name in ("data_2d_raw", "data_3d_raw")
        return not in_360 and any((folder / part / "data").is_dir() for part in parts)

    def scan_folder(self) -> Path:
        return self.path / "velodyne_points/data"

    def image_folder(self) -> Path:
        return _first_camera(self.path, ["image_02", "image_00", "image_03", "image_01"]) / "data"

    def frame_times(self) -> list[int]:
        return _dates([self.image_folder().parent, self.scan_folder().parent])

    @cached_property
    def base_from_lidar(self) -> Array:
        return invert(CalibrationFile(self.path.parent / "calib_imu_to_velo.txt").transform())

    def rig(self, frame: int) -> Rig:
        return self._rig

    @cached_property
    def _rig(self) -> Rig:
        cameras = CalibrationFile(self.path.parent / "calib_cam_to_cam.txt")
        camera_from_lidar = CalibrationFile(self.path.parent / "calib_velo_to_cam.txt").transform()
        return _rig(
            cameras.matrix(f"P_rect_{self.image_folder().parent.name[-2:]}", 4),
            rigid(cameras.matrix("R_rect_00", 3)) @ camera_from_lidar,
            self.base_from_lidar,
        )

    def world(self) -> str:
        return "KITTI raw at " + ",".join(f"{value:.9f}" for value in self._origin)

    @cached_property
    def _fixes(self) -> list[Path]:
        files = sorted((self.path / "oxts/data").glob("[0-9]*.txt"))
        if not files:
            raise NoPosesError(f"{self.path / 'oxts/data'} holds no poses; {POSE_REMEDY}")
        return files

    @cached_property
    def _origin(self) -> Array:
        if not self.settings.origin:
            return read_table(self._fixes[0], (30,))[0, :3]
        try:
            return np.array(self.settings.origin.split(","), float).reshape(3)
        except ValueError as error:
            raise InputError("--origin takes LATITUDE,LONGITUDE,ALTITUDE") from error

    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        radius = EARTH_RADIUS * math.cos(math.radians(self._origin[0]))

        def mercator(fix: Array) -> Array:
            north = math.log(math.tan(math.radians(90 + fix[0]) / 2))
            return np.array([radius * math.radians(fix[1]), radius * north, fix[2]])

        for path in self._fixes:
            fix = read_table(path, (30,))[0]
            position = mercator(fix) - mercator(self._origin)
            yield int(path.stem), from_euler(fix[3], fix[4], fix[5], position)


class KittiOdometry(FolderRecording):
    """An odometry sequence. The robot's frame is the LiDAR's, and the map's is its first pose."""

    @staticmethod
    def matches(folder: Path) -> bool:
        parts = ("velodyne", "image_2", "image_0")
        return not (folder / "calib").is_dir() and any((folder / part).is_dir() for part in parts)

    def scan_folder(self) -> Path:
        return self.path / "velodyne"

    def image_folder(self) -> Path:
        return _first_camera(self.path, ["image_2", "image_0", "image_3", "image_1"])

    def frame_times(self) -> list[int]:
        path = self.path / "times.txt"
        return [round(t * 1e9) for t in read_table(path, (1,))[:, 0]] if path.exists() else []

    @cached_property
    def _calibration(self) -> CalibrationFile:
        return CalibrationFile(self.path / "calib.txt")

    def rig(self, frame: int) -> Rig:
        projection = self._calibration.matrix(f"P{self.image_folder().name[-1]}", 4)
        return _rig(projection, from_rows(self._calibration.matrix("Tr", 4)), np.eye(4))

    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        path = self.path.parent.parent / "poses" / f"{self.path.name}.txt"
        if not path.exists():
            raise NoPosesError(f"{path} is missing; {POSE_REMEDY}")
        for frame, row in enumerate(read_table(path, (12,))):
            yield frame, self.from_kitti_pose(from_rows(row))

    def from_kitti_pose(self, matrix: Array) -> Array:
        camera_from_lidar = from_rows(self._calibration.matrix("Tr", 4))
        return np.linalg.inv(camera_from_lidar) @ matrix @ camera_from_lidar


class KittiObject(FolderRecording):
    """A split of the object set: scattered frames, each with its own calibration and no pose."""

    @staticmethod
    def matches(folder: Path) -> bool:
        return (folder / "calib").is_dir() and (folder / "velodyne").is_dir()

    def scan_folder(self) -> Path:
        return self.path / "velodyne"

    def image_folder(self) -> Path:
        return self.path / "image_2"

    def rig(self, frame: int) -> Rig:
        calibration = CalibrationFile(self.path / f"calib/{frame:06d}.txt")
        camera_from_lidar = from_rows(calibration.matrix("Tr_velo_to_cam", 4))
        rectified_from_lidar = rigid(calibration.matrix("R0_rect", 3)) @ camera_from_lidar
        return _rig(calibration.matrix("P2", 4), rectified_from_lidar, np.eye(4))

    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        raise NoPosesError(f"{self.path} is a KITTI object folder, which has no poses; use a drive")


class Kitti360(FolderRecording):
    """A KITTI-360 drive. The robot's frame is the IMU's, turned so that z is up."""

    BASE_FROM_IMU = from_euler(roll=math.pi)

    @staticmethod
    def matches(folder: Path) -> bool:
        has_scans = (folder.parent.parent / "data_3d_raw" / folder.name).is_dir()
        return folder.parent.name == ("data_3d_raw" if has_scans else "data_2d_raw")

    @property
    def _root(self) -> Path:
        return self.path.parent.parent

    def scan_folder(self) -> Path:
        return self._root / "data_3d_raw" / self.path.name / "velodyne_points/data"

    def image_folder(self) -> Path:
        return self._root / "data_2d_raw" / self.path.name / "image_00/data_rect"

    def frame_times(self) -> list[int]:
        return _dates([self.image_folder().parent, self.scan_folder().parent])

    @cached_property
    def _camera_from_lidar(self) -> Array:
        rows = read_table(self._root / "calibration/calib_cam_to_velo.txt", (12,))
        return invert(from_rows(rows[0]))

    @cached_property
    def base_from_lidar(self) -> Array:
        mounts = CalibrationFile(self._root / "calibration/calib_cam_to_pose.txt")
        imu_from_camera = from_rows(mounts.matrix("image_00", 4))
        return self.BASE_FROM_IMU @ imu_from_camera @ self._camera_from_lidar

    def rig(self, frame: int) -> Rig:
        cameras = CalibrationFile(self._root / "calibration/perspective.txt")
        rectified_from_lidar = rigid(cameras.matrix("R_rect_00", 3)) @ self._camera_from_lidar
        return _rig(cameras.matrix("P_rect_00", 4), rectified_from_lidar, self.base_from_lidar)

    def world(self) -> str:
        return "KITTI-360"

    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        path = self._root / "data_poses" / self.path.name / "poses.txt"
        if not path.exists():
            raise NoPosesError(f"{path} is missing; {POSE_REMEDY}")
        for row in read_table(path, (13,)):
            yield int(row[0]), from_rows(row[1:]) @ invert(self.BASE_FROM_IMU)
