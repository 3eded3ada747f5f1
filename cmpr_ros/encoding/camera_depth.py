"""Metric depth from one image, for DXPR."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.cell_model import CellModel
from cmpr_ros.encoding.manifest import read_manifest
from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.parallel import cores
from cmpr_ros.views.image_view import ImageView, ImageViewer
from cmpr_ros.views.layout import cell_camera

CameraDepth = Callable[[ImageView], Array]
"""Gives (H, W) float32 metres in the view's camera, and 0 where the camera does not see."""
DEPTH_ANYTHING_SIZE = (1036, 518)
"""The width and height that Depth Anything's graph is exported for."""


def open_camera_depth(folder: Path, kind: str, settings: ModelSettings) -> CameraDepth:
    """The estimator in a folder: a default model, or an exported Depth Anything."""
    return DepthHead(folder, settings) if kind == "default" else DepthAnything(folder, settings)


class DepthHead:
    """The depth that the default model predicts beside its features."""

    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        self._model = CellModel(folder, read_manifest(folder), settings)
        self._viewer = ImageViewer(self._model.manifest.camera)

    def __call__(self, view: ImageView) -> Array:
        cells = self._model.encode_image(self._viewer(view.image)).cells
        assert cells is not None
        u, v, stretch = cell_camera(self._viewer.camera).project(view.camera.rays.reshape(-1, 3))
        u, v, stretch = (w.reshape(view.rgba.shape[:2]) for w in (u, v, stretch))
        log_depth = cv2.remap(cells.log_depth, u, v, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        return np.exp(log_depth) / stretch * (view.rgba[..., 3] > 0)


class DepthAnything:
    """Depth Anything V2, metric."""

    def __init__(self, folder: Path, settings: ModelSettings) -> None:
        self._graph = Graph(folder, "depth", settings.device, settings.threads or cores())

    def __call__(self, view: ImageView) -> Array:
        pixels = cv2.resize(view.image.pixels, DEPTH_ANYTHING_SIZE, interpolation=cv2.INTER_CUBIC)
        depth = self._graph(pixels[None])[0][0]
        return replace(view, image=replace(view.image, depth=depth)).given_depth()
