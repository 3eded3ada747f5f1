import cv2
import numpy as np
import pytest

from cmpr_ros.geometry.lens import Lens

K = np.array([[400.0, 0, 320], [0, 410, 240], [0, 0, 1]])
POINTS = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 9), (200, 3))


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.002, -0.003, 0.01)),
        ("rational_polynomial", (0.5, -0.1, 0.001, 0.002, 0.02, 0.8, 0.05, 0.01)),
        ("equidistant", (-0.02, 0.04, -0.01, 0.002)),
    ],
)
def test_projection_agrees_with_opencv(model, d):
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(POINTS[None], np.zeros(3), np.zeros(3), K, np.array(d))[0].reshape(-1, 2)
    u, v, seen = Lens(640, 480, 400, 410, 320, 240, model, d).project(POINTS)
    np.testing.assert_allclose(np.column_stack([u, v]), expected, atol=1e-6)
    assert seen.all()


def test_rays_that_the_polynomial_folds_back_are_not_seen():
    u, _, seen = Lens(640, 480, 400, 400, 320, 240, "plumb_bob", (-0.3,)).project(
        np.array([[1.7, 0, 1]])
    )
    assert 0 < u[0] < 640
    assert not seen[0]
