"""The default model: one pass over a panorama gives every heading, and cells to find a pose by."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import FEATURE_SCALE, ImageCells, ImageCode, ScanCode
from cmpr_ros.encoding.model import Model, Surroundings
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.image_view import ImageView
from cmpr_ros.views.layout import IMAGE_CELL, STRIP_STEP, scan_camera
from cmpr_ros.views.scan_view import render

KEPT_CELLS = 2500
"""A keyframe keeps this many of its cells, the most matchable ones."""


class CellModel(Model):
    """A view's descriptor is a run of abutting strips. An image offers two, half a strip apart."""

    @cached_property
    def _panorama(self) -> ViewCamera:
        return scan_camera(self.manifest.camera)

    @property
    def _strip_angle(self) -> float:
        return math.tau / self.manifest.headings

    @cached_property
    def view_yaws(self) -> Array:
        first = math.pi - math.radians(self.manifest.camera.fov) / 2
        return first - self._strip_angle * np.arange(self.manifest.headings)

    def neighbours_wanted(self, cloud: Cloud) -> int:
        return int(cloud.is_sparse())

    def encode_image(self, view: ImageView) -> ImageCode:
        features, strips, log_depth = (output[0] for output in self.image_graph(view.rgba[None]))
        descriptors = np.stack([strips[shift::2].ravel() for shift in range(2)])
        # A score is then the mean cosine of the strips that the camera sees.
        descriptors /= np.maximum((descriptors**2).sum(axis=1, keepdims=True), 1)
        seen = view.rgba[IMAGE_CELL // 2 :: IMAGE_CELL, IMAGE_CELL // 2 :: IMAGE_CELL, 3] > 0
        hidden = (~seen).view(np.uint8)
        _, nearest = cv2.distanceTransformWithLabels(
            hidden, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        cells = ImageCells(features[seen][nearest - 1], log_depth, seen)
        return ImageCode(descriptors, np.array([0, self._strip_angle / 2]), cells)

    def encode_scans(self, scans: Sequence[Surroundings]) -> list[ScanCode]:
        views = [render(self._panorama, *scan) for scan in scans]
        outputs = self.scan_graph(np.stack([view.channels() for view in views]))
        codes = []
        for view, features, strips, logits in zip(views, *outputs, strict=True):
            points = view.cell_points()
            measured = points.any(axis=2)
            kept = np.argsort(-logits[measured], kind="stable")[:KEPT_CELLS]
            kept = np.random.default_rng(0).permutation(np.sort(kept))
            features = np.round(features[measured][kept] * FEATURE_SCALE).clip(-127, 127)
            # A strip without returns says nothing, and must match nothing.
            filled = measured.reshape(len(measured), -1, 2 * STRIP_STEP).mean(axis=(0, 2)) > 0.05
            summary = (strips[::2] * filled[:, None]).astype(np.float16)
            matchability = 1 / (1 + np.exp(-logits[measured][kept]))
            codes.append(
                ScanCode(summary, points[measured][kept], features.astype(np.int8), matchability)
            )
        return codes
