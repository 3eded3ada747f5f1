"""The folder layout of Boreas."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from cmpr_ros.arrays import Array
from cmpr_ros.errors import NoPosesError
from cmpr_ros.geometry.transforms import (
    BODY_FROM_OPTICAL,
    from_euler,
    from_rows,
    invert,
    rigid,
    yaw_of,
)
from cmpr_ros.recordings.folder import FolderRecording, Rig
from cmpr_ros.recordings.recording import POSE_REMEDY
from cmpr_ros.recordings.tables import read_rows, read_table


class Boreas(FolderRecording):
    """A Boreas drive. Files are named by their time, and all drives share one east-north-up frame.

    The robot's frame is the LiDAR's, turned to face where the camera does.
    """

    POINT_VALUES = 6

    @staticmethod
    def matches(folder: Path) -> bool:
        return (folder / "calib/T_camera_lidar.txt").exists()

    def scan_folder(self) -> Path:
        return self.path / "lidar"

    def image_folder(self) -> Path:
        return self.path / "camera"

    def stamp(self, frame: int) -> int:
        return frame * 10 ** max(19 - len(str(frame)), 0)  # Microseconds, or nanoseconds.

    def world(self) -> str:
        return "Boreas"

    @cached_property
    def _lidar_from_camera(self) -> Array:
        return invert(from_rows(read_table(self.path / "calib/T_camera_lidar.txt", (4,))))

    @cached_property
    def base_from_lidar(self) -> Array:
        return from_euler(yaw=-yaw_of(self._lidar_from_camera @ BODY_FROM_OPTICAL.T))

    def rig(self, frame: int) -> Rig:
        projection = read_table(self.path / "calib/P_camera.txt", (4,))
        return Rig(projection[:3, :3], self.base_from_lidar @ self._lidar_from_camera)

    def frame_poses(self) -> Iterator[tuple[int, Array]]:
        if not (path := self.path / "applanix/lidar_poses.csv").exists():
            raise NoPosesError(f"{path} is missing, as in all test drives; {POSE_REMEDY}")
        for time, *values in read_rows(path, (13,)):
            east, north, up, _, _, _, roll, pitch, heading = map(float, values[:9])
            turn = from_euler(roll, pitch, heading)[:3, :3].T  # Its angles turn the axes.
            yield int(time), rigid(turn, (east, north, up)) @ invert(self.base_from_lidar)
