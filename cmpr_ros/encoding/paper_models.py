"""GeoUniPR and DXPR: one descriptor for each view, and a pass of the network for each heading."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.camera_depth import CameraDepth, open_camera_depth
from cmpr_ros.encoding.codes import ImageCode, ScanCode
from cmpr_ros.encoding.model import Model, Surroundings
from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.image_view import ImageView
from cmpr_ros.views.scan_view import render

DXPR_NEIGHBOURS = 2


class GeoUniPR(Model):
    """An encoder for colour and one for the depth-intensity-normal-ratio view."""

    @cached_property
    def view_yaws(self) -> Array:
        return np.arange(self.manifest.headings) * math.tau / self.manifest.headings

    @cached_property
    def _scan_camera(self) -> ViewCamera:
        return replace(self.manifest.camera, projection=self.manifest.scan_projection)

    def neighbours_wanted(self, cloud: Cloud) -> int:
        return 0

    def encode_image(self, view: ImageView) -> ImageCode:
        return ImageCode(self.image_graph(view.rgba[None])[0], np.zeros(1))

    def encode_scans(self, scans: Sequence[Surroundings]) -> list[ScanCode]:
        views = [self._draw(scan, yaw) for scan in scans for yaw in self.view_yaws]
        # On the CPU, views in one batch would share their int8 scaling.
        batches = [np.stack(views)] if self.scan_graph.device != "cpu" else [v[None] for v in views]
        descriptors = np.concatenate([self.scan_graph(batch)[0] for batch in batches])
        descriptors *= np.array([view[0].any() for view in views])[:, None]
        no_cells = (
            np.zeros((0, 3), np.float32),
            np.zeros((0, 0), np.int8),
            np.zeros(0, np.float32),
        )
        return [
            ScanCode(s, *no_cells) for s in np.split(descriptors.astype(np.float16), len(scans))
        ]

    def _draw(self, scan: Surroundings, yaw: float) -> Array:
        cloud, *neighbours = (each.moved(from_euler(yaw=-yaw)) for each in (scan[0], *scan[1]))
        view = render(self._scan_camera, cloud, neighbours)
        return view.depth[None] if self.manifest.method == "dxpr" else view.channels()


class Dxpr(GeoUniPR):
    """One encoder for depth, be it the LiDAR's or estimated from the camera."""

    @cached_property
    def image_graph(self) -> Graph:
        return Graph(self.folder, "scan", self.settings.device, self.threads)

    @cached_property
    def _camera_depth(self) -> CameraDepth:
        return open_camera_depth(self.folder / "depth", self.manifest.depth_model, self.settings)

    def neighbours_wanted(self, cloud: Cloud) -> int:
        return DXPR_NEIGHBOURS

    def encode_image(self, view: ImageView) -> ImageCode:
        depth = view.given_depth() if view.image.depth is not None else self._camera_depth(view)
        return ImageCode(self.image_graph(depth[None, None])[0], np.zeros(1))
