"""What can be chosen about a pass around a town."""

from dataclasses import dataclass

from cmpr_ros.settings import Checked, setting


@dataclass(frozen=True)
class Light:
    """Sun and sky as RGB strengths, with the distance in metres over which haze hides things."""

    sun: tuple[float, float, float]
    sky: tuple[float, float, float]
    sun_height: float
    visibility: float
    grain: float


LIGHTS = {
    "day": Light((0.75, 0.7, 0.6), (0.6, 0.72, 0.92), 0.9, 900, 1.5),
    "overcast": Light((0.12, 0.12, 0.12), (0.85, 0.86, 0.9), 1.1, 350, 2),
    "dusk": Light((0.5, 0.26, 0.1), (0.3, 0.27, 0.38), 0.15, 400, 4),
    "night": Light((0.05, 0.05, 0.04), (0.09, 0.1, 0.15), 0.8, 500, 4),
}


@dataclass(frozen=True)
class PassSettings(Checked):
    """One pass around one town."""

    town: int = setting(1, "the town's seed", above=-1)
    length: int = setting(600, "metres around the town's loop", above=199)
    day: int = setting(0, "parked cars, the sun and noise change with the day", above=-1)
    light: str = setting("day", "light", choices=LIGHTS)
    reverse: bool = setting(False, "drive the other way")
    lane: float = setting(1.5, "metres right of the centre line")
    speed: float = setting(10.0, "metres a second", above=0)
    camera_rate: float = setting(10.0, "images a second; 0 for no camera", above=-1e-9)
    lidar_rate: float = setting(10.0, "scans a second; 0 for no LiDAR", above=-1e-9)
    beams: int = setting(64, "the LiDAR's beams", above=3)
    fov: float = setting(85.0, "degrees that the camera sees across", above=10)
    camera_yaw: float = setting(0.0, "degrees to the left that the camera faces")
