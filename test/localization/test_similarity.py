import numpy as np
import pytest

from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.localization.likelihood import margin
from cmpr_ros.localization.similarity import Overlay, background_of, compare

ROWS, COLUMNS = np.indices((18, 52)).reshape(2, -1)


def noise(seed):
    return np.random.default_rng(seed).standard_normal((18, 52, 32), np.float32)


def cells_of(features):
    return ImageCells(features, np.zeros((18, 52)), np.ones((18, 52), bool))


def drawn(features, part=slice(None)):
    rows, columns = ROWS[part], COLUMNS[part]
    return Overlay(rows, columns, features[rows, columns], np.ones(len(rows)))


def test_the_comparison_is_the_weighted_correlation():
    image, usual = noise(0) + 1, noise(1)
    scan, weights = image + noise(2), np.random.default_rng(3).random(len(ROWS))

    def correlation(a, b):
        a, b = (x.reshape(-1, 32) - np.average(x.reshape(-1, 32), 0, weights) for x in (a, b))
        aa, ab, bb = (weights @ (x * y).sum(axis=1) for x, y in ((a, a), (a, b), (b, b)))
        return ab / np.sqrt(aa * bb)

    cosine = np.average((scan * image).sum(axis=2).ravel(), weights=weights)
    found = compare(drawn(scan)._replace(weights=weights), cells_of(image), usual)
    expected = cosine, correlation(scan, image), correlation(scan - usual, image - usual), 1
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_what_all_look_alikes_share_earns_no_similarity():
    street = 3 * np.repeat(noise(0)[:1, :1] * np.linspace(-1, 1, 52, dtype="f4")[:, None], 18, 0)
    cells = cells_of(street + noise(1))
    usual = background_of([drawn(street + noise(i)) for i in range(10, 30)], np.ones(20), cells)
    bland, right = (
        compare(drawn(street + own), cells, usual)
        for own in (0.1 * noise(2), noise(1) + 2 * noise(2))
    )
    assert bland.correlation > right.correlation
    assert bland.similarity < 0.2 < 0.4 < right.similarity


def test_similarity_grows_with_the_part_of_the_image_that_is_explained():
    cells = cells_of(noise(0))
    whole, third, nothing = (
        compare(drawn(noise(0), slice(count)), cells, 0 * noise(0)).similarity
        for count in (936, 312, 0)
    )
    assert (whole, third, nothing) == pytest.approx((1, 3**-0.5, 0), abs=0.01)


@pytest.mark.parametrize(("elsewhere", "expected"), [([0.36, 0.32], 0.06), ([0.1], 0.1), ([], 0.1)])
def test_poor_look_alikes_give_no_wider_margin(elsewhere, expected):
    assert margin(0.4, elsewhere, usual=0.3) == pytest.approx(expected)
