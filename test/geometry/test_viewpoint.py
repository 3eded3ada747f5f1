import numpy as np
import pytest

from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.geometry.transforms import UP, apply, from_euler
from cmpr_ros.geometry.viewpoint import find_up
from cmpr_ros.recordings.placement import find_placement


def room(low, high):
    """What a LiDAR that looks from 7 degrees down to 52 up sees of a box around it."""
    rng = np.random.default_rng(0)
    around, up = rng.uniform(0, 2 * np.pi, 20_000), np.radians(rng.uniform(-7, 52, 20_000))
    rays = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    return rays * (np.where(rays > 0, high, low) / rays).min(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("low", "high"), [((-4, -3, -0.4), (5, 3, 2.4)), ((-20, -1, -0.5), (20, 1.2, 2.2))]
)
def test_a_ceiling_is_not_the_ground(low, high):
    assert find_up([room(low, high)]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(("roll", "pitch"), [(0, 0.2), (-0.7, 0.3), (np.pi / 2, 0), (np.pi, 0)])
def test_up_is_found_from_one_scan(sample, roll, pitch):
    turn = from_euler(roll, pitch)
    np.testing.assert_allclose(find_up([apply(turn, sample.scan.xyz)]), turn[:3, 2], atol=0.02)


def test_foliage_does_not_move_the_lidar(sample):
    """Some beams give a second return, from a leaf that the LiDAR alone sees in line."""
    xyz = sample.scan.xyz[np.isfinite(sample.scan.xyz).all(axis=1)]
    leaves = xyz[xyz[:, 2] > 0][:: int((xyz[:, 2] > 0).mean() / 0.03)] * np.float32(0.5)
    scan = Scan(np.vstack([xyz, leaves]), None, np.eye(4))
    found = find_placement([scan], [], is_fixed=True)
    assert (found.position.tolist(), found.up.tolist()) == ([0, 0, 0], UP.tolist())
