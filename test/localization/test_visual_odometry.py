import numpy as np
import pytest

from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, yaw_of
from cmpr_ros.localization.visual_odometry import SHORTFALL, VisualOdometry
from cmpr_ros.simulation.raycast import cast
from cmpr_ros.simulation.sensors import take_image
from cmpr_ros.simulation.settings import LIGHTS
from cmpr_ros.simulation.town import Town
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.image_view import ImageWarp
from cmpr_ros.views.layout import cell_camera

TOWN, CAMERA = Town(3, 200), ViewCamera()
START = TOWN.route.pose(30, -1.0) @ from_euler(translation=(0, 0, 1.6))


def view(pose, fov=90):
    """The canonical view from a pose, with its true log depths."""
    lens, solids, rng = pinhole(480, 200, fov), TOWN.solids(0), np.random.default_rng(0)
    pixels = take_image(TOWN, solids, pose @ BODY_FROM_OPTICAL, lens, LIGHTS["day"], 1, rng)
    rays = cell_camera(CAMERA).rays
    lengths = np.linalg.norm(rays, axis=2)
    ranges = cast(
        TOWN, solids, pose[:3, 3], (rays / lengths[..., None]).reshape(-1, 3) @ pose[:3, :3].T
    )[:, 0]
    depth = np.where(ranges > 0, ranges, 200).reshape(lengths.shape) / lengths
    return ImageWarp(lens, CAMERA)(pixels), np.log(depth)


def step_to(rgba, log_depth, fov=90):
    odometry = VisualOdometry(CAMERA)
    assert odometry.step(*view(START, fov), np.eye(4)) is None
    return odometry.step(rgba, log_depth, np.eye(4))


@pytest.mark.parametrize(
    ("ahead", "left", "yaw", "fov"),
    [
        (0, 0, 0, 90),
        (1, 0, 0.02, 90),
        (-1, 0, 0, 90),
        (0, 0.5, 0, 90),
        (3.5, 0, 0, 90),
        (1, 0, 0.3, 90),
        (1.5, 0, 0, 45),
    ],
    ids=["standing", "ahead", "backwards", "sideways", "fast", "sharp turn", "narrow"],
)
def test_a_step_is_measured(ahead, left, yaw, fov):
    step = step_to(*view(START @ from_euler(yaw=yaw, translation=(ahead, left, 0)), fov), fov)
    np.testing.assert_allclose(step[:3, 3] / SHORTFALL, (ahead, left, 0), rtol=0.2, atol=0.1)
    assert yaw_of(step) == pytest.approx(yaw, abs=0.005)


@pytest.mark.parametrize("along", [70, 110, 150])
def test_another_place_does_not_follow_on(along):
    assert (
        step_to(*view(TOWN.route.pose(along, -1.0) @ from_euler(translation=(0, 0, 1.6)))) is None
    )


def test_a_caption_neither_hides_a_step_nor_bridges_a_cut():
    odometry, steps = VisualOdometry(CAMERA), []
    marks = np.random.default_rng(0).integers(256, size=(7, 60, 1)).repeat(4, 0).repeat(4, 1)
    for ahead in (0, 1, 60):
        rgba, log_depth = view(START @ from_euler(translation=(ahead, 0, 0)))
        rgba[90:118, 60:300, :3] = marks
        steps.append(odometry.step(rgba, log_depth, np.eye(4)))
    assert steps[1][0, 3] / SHORTFALL == pytest.approx(1, abs=0.2)
    assert steps[2] is None


def test_a_view_without_corners_gives_no_step_to_it_or_from_it():
    rgba, log_depth = view(START)
    odometry, plain = VisualOdometry(CAMERA), np.full_like(rgba, 255)
    steps = [odometry.step(each, log_depth, np.eye(4)) for each in (rgba, plain, rgba, rgba)]
    assert [step is None for step in steps] == [True, True, True, False]
