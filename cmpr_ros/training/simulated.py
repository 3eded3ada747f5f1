"""Training frames from simulated towns, with a new rig, lane and light every few frames."""

import math
from collections.abc import Iterator

import numpy as np

from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, invert, rigid
from cmpr_ros.simulation.sensors import take_image, take_scan
from cmpr_ros.simulation.settings import LIGHTS
from cmpr_ros.simulation.town import Town
from cmpr_ros.training.frames import Frame, PlacedFrame
from cmpr_ros.views.cloud import to_cloud

FIRST_TOWN = 1_000_000
"""Seeds from here on are for training. The demo and the benchmarks use lower ones."""
TOWN_FRAMES = 120
CLUSTER = 4
"""Frames that are close enough to one another to act as query and keyframe."""


def town_frames(seed: int, count: int) -> Iterator[PlacedFrame]:
    """Clusters of frames around one town."""
    rng = np.random.default_rng([seed, 7])
    town = Town(seed, max(6 * count, 300))
    days, lens = [town.solids(day) for day in range(2)], pinhole(544, 160, 88)
    for number in range(count):
        if number % CLUSTER == 0:
            beams = int(rng.choice([16, 32, 64, 128], p=[0.2, 0.3, 0.4, 0.1]))
            lidar_height = rng.uniform(1.6, 2.2) if rng.random() < 0.8 else rng.uniform(0.6, 2.6)
            along = 6.0 * number
        along += rng.uniform(0.3, 3.2)
        heading = float(rng.choice([0, math.pi, rng.uniform(0, math.tau)], p=[0.42, 0.42, 0.16]))
        map_from_base = town.route.pose(along, rng.uniform(-2.2, 2.2)) @ from_euler(yaw=heading)
        camera_height = max(lidar_height + rng.uniform(-0.7, 0.15), 0.4)
        mount = from_euler(0, rng.normal(0.03, 0.02), 0, (0, 0, camera_height)) @ BODY_FROM_OPTICAL
        light = LIGHTS[str(rng.choice(list(LIGHTS), p=[0.35, 0.25, 0.3, 0.1]))]
        solids, base_from_lidar = days[rng.integers(2)], rigid(translation=(0, 0, lidar_height))
        sun = rng.uniform(0, math.tau)
        pixels = take_image(town, solids, map_from_base @ mount, lens, light, sun, rng)
        scan = take_scan(town, solids, map_from_base, base_from_lidar, beams, rng)
        frame = Frame(pixels, lens, to_cloud(scan), invert(base_from_lidar) @ mount)
        yield frame, map_from_base @ base_from_lidar
