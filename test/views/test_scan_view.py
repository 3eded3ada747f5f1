import numpy as np
import pytest

from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud, to_cloud
from cmpr_ros.views.layout import scan_camera
from cmpr_ros.views.normal_ratio import normal_ratio
from cmpr_ros.views.scan_view import render

CAMERA = ViewCamera("pinhole", 160, 72, 60, 9, 14)


def wall(x, beam_step=0.4, half_width=35.0, top=2.0, intensity=100):
    azimuth, elevation = np.radians(
        np.mgrid[-half_width:half_width:0.2, -20 : top + 0.01 : beam_step]
    ).reshape(2, -1)
    xyz = x * np.column_stack(
        [np.ones_like(azimuth), np.tan(azimuth), np.tan(elevation) / np.cos(azimuth)]
    )
    return Cloud(xyz.astype("f4"), np.full(len(xyz), intensity, "u1"))


def joined(*clouds):
    return Cloud(np.vstack([c.xyz for c in clouds]), np.concatenate([c.intensity for c in clouds]))


@pytest.mark.parametrize("projection", ["pinhole", "cylinder", "sphere"])
def test_rays_project_onto_their_pixels(projection):
    camera = ViewCamera(projection, 40, 20, 80)
    u, v, depth = camera.project(7 * camera.rays.reshape(-1, 3))
    np.testing.assert_allclose([v, u], np.indices((20, 40)).reshape(2, -1), atol=1e-3)
    np.testing.assert_allclose(depth, 7, rtol=1e-5)


@pytest.mark.parametrize("beam_step", [0.4, 1.0, 2.0])
def test_any_beam_spacing_is_closed_and_the_sky_is_not(beam_step):
    depth = render(CAMERA, wall(10, beam_step)).depth
    np.testing.assert_allclose(depth[25:64], 10, rtol=1e-4)
    assert not depth[:18].any()


def test_the_nearest_point_wins_in_every_channel():
    view = render(CAMERA, joined(wall(20, intensity=250), wall(8, half_width=5, intensity=10)))
    depth, brightness, _ = view.channels()[:, 30:60]
    np.testing.assert_allclose(depth[:, 72:88], 8, rtol=1e-4)
    assert brightness[:, 72:88].max() < brightness[:, :40].min()


def test_a_neighbours_moving_car_leaves_no_trail():
    view = render(
        CAMERA, wall(20, 2.0), [joined(wall(20, 0.7), wall(8, 0.7, half_width=5, top=-3))]
    )
    assert view.depth[view.depth > 0].min() > 19.9
    assert (view.index >= len(wall(20, 2.0).xyz)).mean() > 0.2


def test_normal_ratio_is_the_eigenvalue_ratio_of_the_neighbourhood():
    depth = np.random.default_rng(0).uniform(9.7, 10.3, (72, 160)).astype("f4")
    points = (depth[..., None] * CAMERA.rays)[28:33:2, 48:53].reshape(-1, 3)
    smallest, _, largest = np.linalg.eigvalsh(np.cov(points.T))
    assert normal_ratio(depth, CAMERA.rays)[30, 50] == pytest.approx(
        np.log(largest / smallest) / np.log(1e4), abs=1e-3
    )


def test_turning_the_cloud_shifts_the_panorama(sample):
    camera, cloud = scan_camera(ViewCamera()), to_cloud(sample.scan)
    turned = render(camera, cloud.moved(from_euler(yaw=np.pi / 2))).depth
    same = np.isclose(
        np.roll(turned, camera.width // 4, axis=1), render(camera, cloud).depth, rtol=1e-3
    )
    assert same.mean() > 0.98
