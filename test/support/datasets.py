"""The simulated town in the datasets' layouts."""

import itertools

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cmpr_ros.geometry.transforms import apply, from_euler, invert
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings


def write_boreas(folder, frames=6, day=0):
    """Its LiDAR is turned by 45 degrees, and its camera fires 30 ms later. Gives the true drive."""
    drive = SimulatedDrive(
        PassSettings(town=3, length=200, day=day, camera_rate=2.5, lidar_rate=2.5)
    )
    for part in ("lidar", "camera", "calib", "applanix"):
        (folder / part).mkdir(parents=True)
    rows, turn = (
        ["GPSTime,easting,northing,altitude,ve,vn,vu,roll,pitch,heading,wz,wy,wx"],
        from_euler(0.02, 0.01, 0.78),
    )
    for reading, picture in itertools.islice(
        zip(drive.scans(), drive.images(), strict=True), frames
    ):
        scan, image, micros = reading.load(), picture.load(), reading.stamp // 1000
        columns = [apply(invert(turn), scan.xyz), scan.intensity, np.zeros((len(scan.xyz), 2))]
        np.column_stack(columns).astype("f4").tofile(folder / f"lidar/{micros}.bin")
        cv2.imwrite(str(folder / f"camera/{micros + 30_000}.png"), image.pixels[..., ::-1])
        pose = drive.poses().at(reading.stamp) @ scan.base_from_lidar @ turn
        angles = Rotation.from_matrix(pose[:3, :3].T).as_euler("xyz")
        rows.append(",".join(map(str, [micros, *pose[:3, 3], 0, 0, 0, *angles, 0, 0, 0])))
    (folder / "applanix/lidar_poses.csv").write_text("\n".join(rows))
    lens = image.camera.lens
    np.savetxt(
        folder / "calib/P_camera.txt",
        [[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
    )
    np.savetxt(
        folder / "calib/T_camera_lidar.txt",
        invert(image.camera.base_from_camera) @ scan.base_from_lidar @ turn,
    )
    return drive
