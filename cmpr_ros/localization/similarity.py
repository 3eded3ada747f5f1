"""A place's cell features, laid over an image's cells, and how well the two agree.

Every street has a road below and something on each side, and the look-alikes that retrieval finds
share still more. Only what sets a place apart from those tells that it is the right one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.encoding.codes import ImageCells

ONE_PLACE = 15.0
"""Metres within which two views share too much to count as look-alikes of each other."""
BLUR = (1.0, 0.4)
"""Cells across and down over which the look-alikes' features are spread."""
BLOCK = 2
"""Cells along each side of the blocks in which cover is counted."""


class Overlay(NamedTuple):
    """Points of the map, each with the row and column of the cell that it falls on."""

    rows: Array
    columns: Array
    features: Array
    weights: Array


class Comparison(NamedTuple):
    """Between an overlay and an image."""

    cosine: float
    correlation: float
    partial: float
    """The correlation of what both have beyond the background."""
    cover: float
    """The share of the image that the overlay speaks for."""

    @property
    def similarity(self) -> float:
        """The partial correlation, weighed as a correlation is by the number of its samples."""
        return self.partial * self.cover**0.5


def background_of(overlays: Sequence[Overlay], shares: Array, cells: ImageCells) -> Array:
    """The mean feature that some overlays put on each cell, or zero where they put none."""
    sums, totals = np.zeros_like(cells.features), np.zeros(cells.seen.shape, np.float32)
    for overlay, share in zip(overlays, shares, strict=True):
        _add(*overlay, share, sums, totals)
    spread, weight = (cv2.GaussianBlur(x, (7, 3), BLUR[0], sigmaY=BLUR[1]) for x in (sums, totals))
    return spread / (weight[..., None] + 1e-6)


def compare(overlay: Overlay, cells: ImageCells, background: Array) -> Comparison:
    """Compare an overlay with the image."""
    return Comparison(*_moments(*overlay, cells.features, background, cells.seen))


@compiled(fastmath=True)
def _add(
    rows: Array,
    columns: Array,
    features: Array,
    weights: Array,
    share: float,
    sums: Array,
    totals: Array,
) -> None:
    share /= weights.sum() + 1e-9
    for i in range(len(rows)):
        weight, cell = np.float32(share * weights[i]), sums[rows[i], columns[i]]
        totals[rows[i], columns[i]] += weight
        for k in range(len(cell)):
            cell[k] += weight * features[i, k]


@compiled(fastmath=True)
def _moments(
    rows: Array,
    columns: Array,
    features: Array,
    weights: Array,
    image: Array,
    background: Array,
    seen: Array,
) -> tuple[float, float, float, float]:
    means, products = np.zeros((3, image.shape[2]), np.float32), np.zeros((3, 3))
    covered, total = (
        np.zeros((seen.shape[0] // BLOCK + 1, seen.shape[1] // BLOCK + 1)),
        weights.sum() + 1e-9,
    )
    for i in range(len(rows)):
        weight = np.float32(weights[i] / total)
        scan, here, mean = features[i], image[rows[i], columns[i]], background[rows[i], columns[i]]
        ss = hh = mm = sh = sm = hm = np.float32(0)
        for k in range(len(scan)):
            s, h, m = scan[k], here[k], mean[k]
            ss, hh, mm, sh, sm, hm = (
                ss + s * s,
                hh + h * h,
                mm + m * m,
                sh + s * h,
                sm + s * m,
                hm + h * m,
            )
            means[0, k] += weight * s
            means[1, k] += weight * h
            means[2, k] += weight * m
        for at, product in enumerate((ss, sh, sm, sh, hh, hm, sm, hm, mm)):
            products[at // 3, at % 3] += weight * product
        covered[rows[i] // BLOCK, columns[i] // BLOCK] = 1
    # The covariances of the scan, the image and the background.
    c = products - (means[:, None] * means).sum(axis=2)
    plain = c[0, 1] / np.sqrt(c[0, 0] * c[1, 1] + 1e-6)
    scan_rest, image_rest = c[0, 0] - 2 * c[0, 2] + c[2, 2], c[1, 1] - 2 * c[1, 2] + c[2, 2]
    rest = (c[0, 1] - c[0, 2] - c[1, 2] + c[2, 2]) / np.sqrt(scan_rest * image_rest + 1e-6)
    return products[0, 1], plain, rest, min(covered.sum() * BLOCK**2 / seen.sum(), 1.0)
