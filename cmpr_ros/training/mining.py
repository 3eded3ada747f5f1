"""DXPR's depth images and positive pairs, computed once and cached."""

import hashlib
import math
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.camera_depth import open_camera_depth
from cmpr_ros.encoding.paper_models import DXPR_NEIGHBOURS
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import distance, invert, yaw_of
from cmpr_ros.parallel import cores, in_threads
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.depth_models import write_depth_model
from cmpr_ros.training.frames import FrameStore
from cmpr_ros.training.overlap import align_scale, overlap
from cmpr_ros.views.image_view import ImageViewer
from cmpr_ros.views.scan_view import render

MOST_PARTNERS = 96
"""Frames around each one that are examined, spread evenly over their distances."""
JOINED_WITHIN = 7.0


class MinedPairs:
    """`depths` is (frames, 2, H, W): the camera's and the LiDAR's.

    `partners` is (frames, MOST_PARTNERS + 1): each frame's positives, itself first, then -1.
    `overlaps` goes with it.
    """

    def __init__(self, store: FrameStore, config: TrainConfig, cache: Path) -> None:
        self._store, self._config = store, config
        job = repr(
            (
                [str(store.path(i).relative_to(cache)) for i in range(len(store))],
                config.camera,
                config.dxpr,
            )
        )
        self._folder = cache / f"mined-{hashlib.sha256(job.encode()).hexdigest()[:16]}"
        if not (done := self._folder / "pairs.npz").exists():
            self._folder.mkdir(exist_ok=True)
            self._write_depths()
            np.savez(part := done.with_name("part.npz"), *self._mine())
            part.replace(done)
        self.partners, self.overlaps = np.load(done).values()

    @property
    def depths(self) -> Array:
        """Mapped from disk."""
        return np.load(self._folder / "depths.npy", mmap_mode="r")

    def _write_depths(self) -> None:
        store, camera, dxpr = self._store, self._config.camera, self._config.dxpr
        write_depth_model(dxpr.depth_model, self._folder / "model")
        estimate = open_camera_depth(self._folder / "model", dxpr.depth_kind, ModelSettings())
        shape, viewer = (len(store), 2, camera.height, camera.width), ImageViewer(camera)
        depths = np.lib.format.open_memmap(self._folder / "depths.npy", "w+", np.float16, shape)
        for i in tqdm(range(len(store)), "depth images", disable=None):
            frame = store[i]
            depths[i, 0] = estimate(
                viewer(Image(frame.pixels, Camera(frame.lens, frame.cloud_from_camera)))
            )
            view_from_map = invert(store.map_from_view(i))
            joined = store.neighbours(i, DXPR_NEIGHBOURS)
            own, *others = (
                store[j].cloud.moved(view_from_map @ store.map_from_cloud[j]) for j in (i, *joined)
            )
            depths[i, 1] = render(camera, own, others).depth
        depths.flush()

    def _mine(self) -> tuple[Array, Array]:
        count = len(self._store)
        partners, overlaps = (
            np.full((count, MOST_PARTNERS + 1), -1),
            np.zeros((count, MOST_PARTNERS + 1), np.float32),
        )
        rows = in_threads(self._positives, range(count), cores())
        for i, row in enumerate(tqdm(rows, "mining pairs", count, disable=None)):
            partners[i, : len(row)], overlaps[i, : len(row)] = list(row), list(row.values())
        return partners, overlaps

    def _positives(self, i: int) -> dict[int, float]:
        store, settings, depths = self._store, self._config.dxpr, self.depths
        near = sorted(
            store.around(i, settings.negative_distance),
            key=lambda j: math.dist(store.places[i], store.places[j]),
        )
        seen, measured = depths[i].astype(np.float32)
        if near and settings.align_scale:
            seen *= align_scale(seen, measured, settings)
        found, own = {i: 1.0}, store.map_from_view(i)
        for j in near[:: math.ceil(len(near) / MOST_PARTNERS) or 1]:
            other = store.map_from_view(j)
            step = invert(own) @ other
            if (
                distance(own, other) <= settings.positive_distance
                and abs(math.degrees(yaw_of(step))) <= settings.positive_angle
            ):
                found[j] = 1.0
            elif (
                shared := overlap(
                    seen, depths[j, 1].astype(np.float32), step, self._config.camera, settings
                )
            ) > settings.least_overlap:
                found[j] = shared
        return found
