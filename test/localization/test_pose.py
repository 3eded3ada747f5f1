import numpy as np

from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.geometry.transforms import apply, from_euler, invert
from cmpr_ros.localization.landmarks import Landmarks
from cmpr_ros.localization.pose_refinement import refine
from cmpr_ros.localization.pose_search import search
from cmpr_ros.localization.projection import to_cell
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import cell_camera


def test_the_compiled_projection_is_the_cameras():
    camera = cell_camera(ViewCamera())
    points = np.random.default_rng(0).uniform((0.1, -40, -3), (40, 40, 3), (500, 3))
    found = [to_cell(*point, camera.intrinsics) for point in points]
    np.testing.assert_allclose(found, np.transpose(camera.project(points)), atol=2e-3)
    for y in (-3.0, 0.1, 3.0):
        assert not 0 <= to_cell(-5.0, y, 0.0, camera.intrinsics)[0] < camera.width


def test_perfect_features_give_all_six_degrees_of_freedom():
    rng, camera = np.random.default_rng(0), cell_camera(ViewCamera())
    waves = rng.normal(0, 0.4, (2, 16))

    def features(u, v):
        phase = np.stack([u, v], -1) @ waves
        return (np.concatenate([np.cos(phase), np.sin(phase)], -1) / 4).astype("f4")

    rows, columns = np.indices((18, 52))
    cells = ImageCells(features(columns, rows), np.zeros((18, 52)), np.ones((18, 52), bool))
    points = rng.uniform((8, -6, -1.6), (40, 6, 1), (900, 3))
    truth = from_euler(0.015, -0.02, 0.08, (2.3, -1.4, 0.3))
    landmarks = Landmarks(
        apply(truth, points), features(*camera.project(points)[:2]), np.full(900, 1 / 900)
    )
    pose, information = refine(
        landmarks, search(landmarks, cells, camera.intrinsics), cells, camera.intrinsics, 10
    )
    error = invert(truth) @ pose
    np.testing.assert_allclose(error[:3, 3], 0, atol=0.06)
    np.testing.assert_allclose(error[:3, :3], np.eye(3), atol=0.01)
    assert information[1, 1] > 5 * information[0, 0]
