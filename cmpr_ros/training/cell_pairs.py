"""The default model's examples: an image, a scan from nearby, and which cells show one point.

A few hundred recorded places are soon learned by heart. So each example stretches and mirrors its
world, and changes the rig.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import apply, from_euler, invert, rigid
from cmpr_ros.training.frames import Frame, FrameStore
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.image_view import ImageWarp
from cmpr_ros.views.layout import SCAN_CELL, STRIP_STEP, cell_camera, scan_camera
from cmpr_ros.views.scan_view import ScanView, render

SLACK = 12
"""Cells by which the scan's view is wider on each side. The image lies anywhere within it."""
MATCHES = 448
"""Scan cells of an example that are given a target."""
REACH = 5.5
"""Metres from an image within which another frame's scan may stand in as the keyframe."""
ASIDE = 3.8
"""The most metres by which a scan is drawn from the side: a lane's width."""


class CellPairs:
    """Makes examples from the frames of a store."""

    def __init__(self, store: FrameStore, camera: ViewCamera) -> None:
        self._store, self._camera, self._cells = store, camera, cell_camera(camera)
        self._scan_camera = scan_camera(camera, self._cells.width + 2 * SLACK)
        self._depth_camera = scan_camera(camera, self._cells.width)

    def __call__(
        self, frames: Sequence[int], rng: np.random.Generator, vary: bool
    ) -> list[dict[str, Array]]:
        """Without `vary`, only the scan's viewpoint and heading change.

        Each two frames get one distortion, which would otherwise tell them apart.
        """
        seeds = rng.integers(2**32, size=len(frames))
        return [self._example(i, seeds[k // 2], rng, vary) for k, i in enumerate(frames)]

    def _example(self, i: int, seed: int, rng: np.random.Generator, vary: bool) -> dict[str, Array]:
        frame = self._store[i]
        image_from_view, rgba = self._image(frame, np.random.default_rng(seed), vary)
        spread = math.radians(self._cells.fov / self._cells.width * SLACK)
        yaw, tilt = rng.uniform(-spread, spread), rng.normal(0, 0.018, 2) * vary
        stretch = rigid(np.diag(np.exp(rng.normal(0, 0.035, 3) * vary)))
        scan_from_view = from_euler(tilt[0], tilt[1], yaw) @ stretch @ image_from_view
        scan_from_view, scan = self._scan(i, frame, scan_from_view, rng, vary)

        own = frame.cloud.moved(image_from_view @ invert(frame.cloud_from_view))
        truth = render(self._depth_camera, own.only(own.xyz[:, 0] > 0))
        seen = (
            cv2.resize(
                rgba[..., 3], (self._cells.width, self._cells.height), interpolation=cv2.INTER_AREA
            )
            > 200
        )
        depth = np.linalg.norm(truth.cell_points()[..., :2], axis=2) * seen

        channels, points = _without_edges(scan, rng, vary)
        cells = np.flatnonzero(points.any(axis=1))
        image_from_scan = image_from_view @ np.linalg.inv(scan_from_view)
        moved = apply(image_from_scan, points[cells])
        targets, visible = self._targets(moved, truth.depth, seen)
        chosen = rng.permutation(np.flatnonzero(visible))[:MATCHES]
        unused = (0, MATCHES - len(chosen))
        return {
            "image": rgba,
            "scan": channels,
            "depth": depth.astype(np.float32),
            "cells": np.pad(cells[chosen], unused, constant_values=-1),
            "targets": np.pad(targets[chosen], (unused, (0, 0))),
            "points": np.pad(moved[chosen], (unused, (0, 0)), constant_values=1),
            "origin": image_from_scan[:3, 3].astype(np.float32),
            "shift": np.array(SLACK * (1 - yaw / spread) / STRIP_STEP, np.float32),
            "place": self._store.places[i],
        }

    def _image(self, frame: Frame, rng: np.random.Generator, vary: bool) -> tuple[Array, Array]:
        """The distortion of the world around the camera, and the image of that world."""
        distortion, narrow = np.eye(4), vary and rng.random() < 0.35
        if vary:
            zoom = math.exp(rng.uniform(-0.12, 0.3))
            scales = np.exp(rng.uniform(-0.17, 0.17, 3) * (0, 1, 1)) / (zoom, 1, 1)
            linear = np.diag(scales * (1, int(rng.choice([-1, 1])), 1))
            linear[1, 2] = rng.normal(0, 0.03)
            yaw = rng.normal(0, 0.17 if narrow else 0.07)
            distortion = from_euler(rng.normal(0, 0.02), rng.normal(0, 0.015), yaw) @ rigid(linear)
        warp = ImageWarp(
            frame.lens, self._camera, frame.camera_from_view @ np.linalg.inv(distortion)
        )
        rgba = warp(frame.pixels)
        height, width = rgba.shape[:2]
        if narrow:
            margin = int(width * rng.triangular(0.05, 0.28, 0.32))
            rgba[:, :margin] = rgba[:, width - margin :] = 0
        if vary and rng.random() < 0.25:
            rgba[height - int(height * rng.uniform(0, 0.25)) :] = 0
            rgba[: int(height * rng.uniform(0, 0.2))] = 0
        return distortion, rgba

    def _scan(
        self, i: int, frame: Frame, turn: Array, rng: np.random.Generator, vary: bool
    ) -> tuple[Array, ScanView]:
        """scan_from_view, and this frame's scan or a neighbour's, drawn from near its origin."""
        store = self._store
        near = store.around(i, REACH)
        view_from_map = invert(store.map_from_cloud[i] @ frame.cloud_from_view)
        aside = 0.7 + np.abs(apply(view_from_map, store.places[near, :3])[:, 1])
        source = int(rng.choice(near, p=aside / aside.sum())) if near else i
        origin = (view_from_map @ store.map_from_cloud[source])[:3, 3]
        # Drawing a scan from elsewhere leaves shadows that give the offset away. Real neighbours
        # get some too, so that shadows do not tell where the camera is.
        if source == i or rng.random() < 0.25:
            offset = (rng.uniform(-4, 4), rng.triangular(-ASIDE, 0, ASIDE), rng.uniform(-0.1, 0.3))
            origin = origin + np.array(offset) * (1.0 if source == i else 0.5)
        scan_from_view = turn @ rigid(translation=-origin)

        thinned = vary and not store.sparse[source] and rng.random() < 0.35
        beam_step = math.radians(rng.uniform(0.7, 2.0)) if thinned else 0.0
        top = math.radians(rng.uniform(1.5, 8)) if vary and rng.random() < 0.3 else math.pi
        farthest = rng.uniform(35, 80) if vary and rng.random() < 0.2 else math.inf
        contrast = float(rng.choice([0, 1], p=[0.25, 0.75])) if vary else 1.0
        members = [source]
        if (thinned or store.sparse[source]) and rng.random() < 0.6:
            members += store.neighbours(source, 1, without=i)

        def prepared(j: int) -> Cloud:
            cloud = frame.cloud if j == i else store[j].cloud
            elevation = cloud.directions()[1]
            moved = cloud.moved(scan_from_view @ view_from_map @ store.map_from_cloud[j])
            keep = (elevation < top) & (moved.xyz[:, 0] > 0) & (moved.xyz[:, 0] < farthest)
            if beam_step:
                keep &= (elevation + 1) % beam_step < math.radians(0.43)
            moved = moved.only(keep)
            noise = rng.standard_normal(len(moved.xyz), np.float32) * rng.uniform(0, 20) * vary
            intensity = (moved.intensity + noise).clip(0, 255) * contrast * cloud.intensity.any()
            return Cloud(moved.xyz, intensity.astype(np.uint8))

        clouds = [prepared(j) for j in members]
        view = render(self._scan_camera, clouds[0], clouds[1:])
        for _ in range(rng.poisson(1.0) * vary):  # What a passing car or a dark surface hides.
            row, column = map(rng.integers, view.depth.shape)
            hole = np.s_[row : row + rng.integers(4, 36), column : column + rng.integers(4, 40)]
            view.depth[hole], view.index[hole] = 0, -1
        return scan_from_view, view

    def _targets(self, points: Array, truth: Array, seen: Array) -> tuple[Array, Array]:
        """Each point's (column, row) among the image's cells, and whether the image shows it."""
        u, v, depth = self._cells.project(points)
        inside = (u > -0.5) & (u < seen.shape[1] - 0.5) & (v > -0.5) & (v < seen.shape[0] - 0.5)
        row, column = (np.where(inside, (w + 0.5) * SCAN_CELL, 0).astype(int) for w in (v, u))
        row, column = row.clip(max=len(truth) - 1), column.clip(max=truth.shape[1] - 1)
        window = np.ones((3, 3), np.uint8)
        nearest = cv2.erode(np.where(truth > 0, truth, np.float32(np.inf)), window)[row, column]
        farthest = cv2.dilate(truth, window)[row, column]
        agrees = (truth[row, column] == 0) | ((depth > 0.85 * nearest) & (depth < 1.15 * farthest))
        visible = inside & agrees & seen[row // SCAN_CELL, column // SCAN_CELL]
        return np.column_stack([u, v]).astype(np.float32), visible


def _without_edges(scan: ScanView, rng: np.random.Generator, vary: bool) -> tuple[Array, Array]:
    """The channels and cell points, with the scan mirrored past the ends of its sweep.

    Recorded scans are cut around the camera's view. Left so, the distance to the cut would tell
    where in the image a cell is, which a full panorama never does. Some get a cut anywhere instead.
    """
    channels, points = scan.channels(), scan.cell_points()
    filled = np.count_nonzero(scan.depth, axis=0)
    full = np.flatnonzero(filled >= 0.6 * np.percentile(filled, 70))
    ends = (full[0], len(filled) - 1 - full[-1])
    channels = np.pad(channels[..., full[0] : full[-1] + 1], ((0, 0), (0, 0), ends), "symmetric")
    first, last = -(-full[0] // SCAN_CELL), (full[-1] + 1) // SCAN_CELL
    for side in (0, 1) if vary else ():
        if rng.random() < 0.15:
            cut = int(rng.integers(points.shape[1] // 3))
            if side == 0:
                channels[..., : cut * SCAN_CELL], first = 0, max(first, cut)
            else:
                cut = points.shape[1] - cut
                channels[..., cut * SCAN_CELL :], last = 0, min(last, cut)
    points[:, :first] = points[:, last:] = 0
    return channels, points.reshape(-1, 3)
