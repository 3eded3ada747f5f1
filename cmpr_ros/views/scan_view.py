"""The depth-intensity-normal-ratio view (DIV) of a cloud, for training and mapping alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.densify import fill, z_buffer
from cmpr_ros.views.layout import SCAN_CELL
from cmpr_ros.views.normal_ratio import normal_ratio

JOINED_WITHIN = 8.0
"""Metres within which another scan adds detail to one."""


@dataclass(frozen=True)
class ScanView:
    """Which point each pixel shows. The points are in the view's frame."""

    camera: ViewCamera
    depth: Array
    """(H, W) metres, 0 where nothing was measured."""
    index: Array
    """(H, W) row of `points`, -1 where nothing was measured."""
    points: Array
    brightness: Array
    """(N,) each point's intensity rank in its scan, -1 to 1. All 0 without intensity."""

    def channels(self) -> Array:
        """(3, H, W) float32 depth, brightness and normal ratio."""
        brightness = np.append(self.brightness, np.float32(0))[self.index]
        return np.stack([self.depth, brightness, normal_ratio(self.depth, self.camera.rays)])

    def cell_points(self) -> Array:
        """(H / 4, W / 4, 3) one measured point for each cell, or zeros.

        It is the one at the centre, unless something clearly nearer, like a pole, crosses the cell.
        """
        rows, columns = self.camera.height // SCAN_CELL, self.camera.width // SCAN_CELL

        def by_cell(picture: Array) -> Array:
            return (
                picture.reshape(rows, SCAN_CELL, columns, SCAN_CELL)
                .swapaxes(1, 2)
                .reshape(-1, SCAN_CELL**2)
            )

        offsets = (np.arange(SCAN_CELL, dtype=np.float32) - (SCAN_CELL - 1) / 2) ** 2
        penalty = np.exp(0.05 * (offsets[:, None] + offsets)).ravel()
        depth = by_cell(self.depth)
        best = np.where(depth > 0, depth * penalty, np.inf).argmin(axis=1)
        chosen = by_cell(self.index)[np.arange(len(best)), best]
        points = np.zeros((len(chosen), 3), np.float32)
        points[chosen >= 0] = self.points[chosen[chosen >= 0]]
        return points.reshape(rows, columns, 3)


def neighbours_among(apart: Mapping[int, float], each_side: int) -> list[int]:
    """Of a drive's other scans, by their distance: those to join with one, spread evenly."""
    near = [number for number, metres in apart.items() if metres < JOINED_WITHIN]
    return near[:: math.ceil(len(near) / (2 * each_side)) or 1] if each_side else []


def render(camera: ViewCamera, cloud: Cloud, neighbours: Sequence[Cloud] = ()) -> ScanView:
    """Draw a cloud that is in the view's frame.

    Neighbouring scans, in the same frame, add detail between its beams. They count only where
    they agree with it, so that moving objects leave no trail.
    """
    points = np.concatenate([cloud.xyz, *(other.xyz for other in neighbours)])
    brightness = np.concatenate([_ranks(each.intensity) for each in (cloud, *neighbours)])
    u, v, depth = camera.project(points)
    heights, own = np.ascontiguousarray(points[:, 2]), len(cloud.xyz)
    hits = z_buffer(u[:own], v[:own], depth[:own], camera.height, camera.width)
    index, dense = fill(hits, depth, heights)
    if len(points) > own:
        extra = z_buffer(u[own:], v[own:], depth[own:], camera.height, camera.width)
        window = np.ones((7, 3), np.uint8)
        nearest = cv2.erode(np.where(dense > 0, dense, np.float32(np.inf)), window)
        farthest, offered = cv2.dilate(dense, window), depth[own:][extra]
        agrees = (offered > 0.9 * nearest) & (offered < 1.1 * farthest)
        agrees |= (dense == 0) & (offered > 0.9 * farthest) & (offered > 15)
        hits = np.where((hits < 0) & (extra >= 0) & agrees, extra + np.int32(own), hits)
        joined, joined_depth = fill(hits, depth, heights)
        index, dense = (
            np.where(joined < 0, index, joined),
            np.where(joined < 0, dense, joined_depth),
        )
    return ScanView(camera, dense, index, points, brightness)


def _ranks(intensity: Array) -> Array:
    """Ranks do not depend on the sensor's scale or response curve."""
    shares = np.bincount(intensity, minlength=256) / max(len(intensity), 1)
    return (2 * np.cumsum(shares) - shares - 1).astype(np.float32)[intensity]
