import numpy as np
import pytest

from cmpr_ros.geometry.transforms import from_euler, rigid
from cmpr_ros.training.config import DxprSettings
from cmpr_ros.training.mining import MinedPairs
from cmpr_ros.training.overlap import align_scale, overlap
from cmpr_ros.views.camera import ViewCamera

CAMERA, SETTINGS = ViewCamera("pinhole", 320, 160, 90, 20, 20), DxprSettings()


def wall(metres):
    return np.full((160, 320), metres, "f4")


@pytest.mark.parametrize("scale", [0.35, 0.6, 1.0, 1.8])
def test_scale_is_found_despite_outliers(scale):
    rng = np.random.default_rng(0)
    lidar = rng.uniform(5, 60, (100, 200))
    camera = lidar / scale * rng.normal(1, 0.04, lidar.shape)
    camera[:30], lidar[:, :20] = rng.uniform(5, 60, (30, 200)), 0
    assert align_scale(camera, lidar, SETTINGS) == pytest.approx(scale, rel=0.02)


@pytest.mark.parametrize(
    ("other", "a_from_b", "expected"),
    [
        (10, np.eye(4), 1),
        (10, rigid(translation=(0, 10, 0)), 0.5),  # Half of the 20 m wide view is shared.
        (5, rigid(translation=(5, 0, 0)), 0.25),  # Half as far: a quarter of the area, each way.
        (10, from_euler(yaw=np.pi), 0),
        (20, np.eye(4), 0),
    ],
)
def test_overlap_of_a_wall(other, a_from_b, expected):
    assert overlap(wall(10), wall(other), a_from_b, CAMERA, SETTINGS) == pytest.approx(
        expected, abs=0.03
    )


def test_pairs_follow_the_thresholds_and_are_mined_once(corpus, cache, small, monkeypatch):
    mined, places = MinedPairs(corpus.store, small("dxpr"), cache), corpus.store.places
    for i, partners in enumerate(mined.partners):
        assert partners[0] == i
        assert np.linalg.norm(places[partners[partners >= 0]] - places[i], axis=1).max() <= 20
    assert mined.overlaps[mined.partners >= 0].min() > 0.35
    assert (mined.partners >= 0).sum(axis=1).mean() > 2
    monkeypatch.delattr(MinedPairs, "_mine")
    np.testing.assert_array_equal(
        MinedPairs(corpus.store, small("dxpr"), cache).overlaps, mined.overlaps
    )
