import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from cmpr_ros.geometry.frames import FrameTree
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.geometry.transforms import from_euler, from_pose, invert, rigid, to_pose

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.floats(0, 1))
def test_interpolation_is_linear_and_spherical_at_utm_size(seed, share):
    rng = np.random.default_rng(seed)
    turns, places = Rotation.random(2, rng), rng.normal(0, 5, (2, 3)) + (456_789, 5_432_109, 100)
    start = 1_700_000_000 * SECOND
    ends = [(start + i * SECOND, rigid(turns[i].as_matrix(), places[i])) for i in (1, 0)]
    found = Trajectory(ends).at(start + round(share * SECOND))
    np.testing.assert_allclose(found[:3, :3], Slerp([0, 1], turns)(share).as_matrix(), atol=1e-6)
    np.testing.assert_allclose(
        found[:3, 3], places[0] + share * (places[1] - places[0]), atol=1e-6, rtol=0
    )


@given(seeds)
def test_pose_round_trip(seed):
    matrix = rigid(Rotation.random(None, np.random.default_rng(seed)).as_matrix(), (1, 2, 3))
    np.testing.assert_allclose(from_pose(to_pose(matrix)) @ invert(matrix), np.eye(4), atol=1e-9)


@pytest.mark.parametrize("seconds", [-0.5, 1.5, 3.9, 4.5])
def test_no_pose_across_a_gap_or_outside(seconds):
    trajectory = Trajectory((s * SECOND, np.eye(4)) for s in (0, 1, 4))
    assert trajectory.at(round(seconds * SECOND)) is None
    assert trajectory.at(4 * SECOND) is not None


def test_invalid_poses_are_left_out():
    trajectory = Trajectory()
    trajectory.add(0, [0, 0, 0, 0, 0, 0, 0])
    trajectory.add(1, [np.nan, 0, 0, 0, 0, 0, 1])
    assert not trajectory


def test_forgetting_drops_the_past_and_the_time_before_a_clock_reset():
    trajectory = Trajectory((s * SECOND, np.eye(4)) for s in range(30))
    trajectory.forget(10 * SECOND)
    assert trajectory.stamps[0] == 19 * SECOND
    trajectory.add(0, to_pose(np.eye(4)))
    trajectory.forget(10 * SECOND)
    assert list(trajectory.stamps) == [0]


def test_lookup_through_a_common_parent():
    tree, a, b = (
        FrameTree(),
        from_euler(0.1, 0.2, 0.3, (1, 2, 3)),
        from_euler(yaw=2, translation=(0, 5, 0)),
    )
    tree.add("base", "a", to_pose(a))
    tree.add("base", "b", to_pose(b))
    np.testing.assert_allclose(tree.lookup("a", "b", 0), invert(a) @ b, atol=1e-12)
    assert tree.lookup("a", "elsewhere", 0) is None
