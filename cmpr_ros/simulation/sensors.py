"""A simulated camera and spinning LiDAR."""

import math
from functools import lru_cache

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.simulation.raycast import cast
from cmpr_ros.simulation.settings import Light
from cmpr_ros.simulation.town import Town

ELEVATIONS = {16: (-15, 15), 32: (-25, 15), 64: (-24.8, 2.5), 128: (-22.5, 22.5)}
"""Degrees that common LiDARs cover, by their number of beams."""
FIRINGS = 900


def take_scan(
    town: Town,
    solids: Array,
    map_from_base: Array,
    base_from_lidar: Array,
    beams: int,
    rng: np.random.Generator,
) -> Scan:
    """One noisy sweep, taken in an instant."""
    low, high = np.radians(ELEVATIONS[min(ELEVATIONS, key=lambda known: abs(known - beams))])
    azimuth = (np.arange(FIRINGS) + rng.random()) * math.tau / FIRINGS
    azimuth, elevation = (w.ravel() for w in np.meshgrid(azimuth, np.linspace(low, high, beams)))
    flat = np.cos(elevation)
    rays = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)])
    map_from_lidar = map_from_base @ base_from_lidar
    hits = cast(town, solids, map_from_lidar[:3, 3], rays @ map_from_lidar[:3, :3].T)
    distance = hits[:, 0]
    reflectance = hits[:, 1:4] @ np.array([0.3, 0.9, -0.2]) * rng.normal(1, 0.12, len(rays))
    returned = (distance > 0) & (distance < 40 + 170 * reflectance)
    returned &= rng.random(len(rays)) < 0.3 + 5 * reflectance
    xyz = rays * (distance + rng.normal(0, 0.015, len(rays)))[:, None]
    intensity = np.round(255 * reflectance[returned].clip(0, 1)).astype(np.float32)
    return Scan(xyz[returned].astype(np.float32), intensity, base_from_lidar)


def take_image(
    town: Town,
    solids: Array,
    map_from_camera: Array,
    lens: Lens,
    light: Light,
    sun_azimuth: float,
    rng: np.random.Generator,
) -> Array:
    """(H, W, 3) uint8 RGB through an undistorted lens."""
    rays = _pixel_rays(lens) @ map_from_camera[:3, :3].T.astype(np.float32)
    hits = cast(town, solids, map_from_camera[:3, 3], rays)
    distance, albedo, normal = hits[:, :1], hits[:, 1:4], hits[:, 4:]
    flat = math.cos(light.sun_height)
    to_sun = np.array(
        [flat * math.cos(sun_azimuth), flat * math.sin(sun_azimuth), math.sin(light.sun_height)],
        np.float32,
    )
    sun, sky = np.array(light.sun, np.float32), np.array(light.sky, np.float32)

    # Patches of shade that move with the sun stand in for cast shadows.
    points = map_from_camera[:3, 3].astype(np.float32) + distance * rays
    patch = (0.22 * (points[:, :2] - points[:, 2:] * to_sun[:2]) + 40 * sun_azimuth) % 255
    shade = cv2.remap(
        town.noise.astype(np.float32), patch.reshape(lens.height, -1, 2), None, cv2.INTER_LINEAR
    )  # type: ignore[call-overload]
    sunlit = (normal @ to_sun).clip(0) * (8 * shade.ravel() - 2.6).clip(0, 1)
    colour = albedo * (sunlit[:, None] * sun + (0.65 + 0.2 * normal[:, 2:]) * sky)
    clear = np.where(distance > 0, np.exp(-distance / light.visibility), np.float32(0))
    colour = clear * colour + (1 - clear) * sky * (1.15 - 0.6 * rays[:, 2:])
    pixels = cv2.GaussianBlur(255 * colour.reshape(lens.height, -1, 3), (3, 3), 0.6)
    pixels += light.grain * rng.standard_normal(pixels.shape, np.float32)
    return pixels.clip(0, 255).astype(np.uint8)


@lru_cache(maxsize=8)
def _pixel_rays(lens: Lens) -> Array:
    v, u = np.indices((lens.height, lens.width)).reshape(2, -1)
    rays = np.column_stack([(u - lens.cx) / lens.fx, (v - lens.cy) / lens.fy, np.ones(len(u))])
    return (rays / np.linalg.norm(rays, axis=1, keepdims=True)).astype(np.float32)
