"""The papers' procedure, written plainly."""

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.sensors import Camera, Scan
from cmpr_ros.geometry.transforms import apply, invert
from cmpr_ros.networks.backbone import BackboneSettings
from cmpr_ros.networks.whole_view import ViewEncoder, standardised
from cmpr_ros.views.camera import ViewCamera

DIAMOND = (np.abs(np.mgrid[-2:3, -2:3]).sum(axis=0) <= 2).astype(np.uint8)


def encoder() -> ViewEncoder:
    """Eager float32 ViT-S/16 with SALAD. Its speed does not depend on its weights."""
    camera = ViewCamera("pinhole", 224, 224)
    return ViewEncoder(torch.nn.Identity(), BackboneSettings("dino"), "salad", camera, False).eval()


def describe(network: ViewEncoder, picture: Array) -> Array:
    """(1, 8448) of an (H, W, 3) picture."""
    small = torch.from_numpy(cv2.resize(picture, (224, 224))).permute(2, 0, 1)[None] / 255
    with torch.inference_mode():
        return network(standardised(small)).numpy()


def view(scan: Scan, camera: Camera, threads: int) -> Array:
    """The depth-intensity-normal-ratio picture at the camera's full resolution."""
    assert camera.base_from_camera is not None
    assert scan.intensity is not None
    points = apply(invert(camera.base_from_camera) @ scan.base_from_lidar, scan.xyz)
    u, v, seen = camera.lens.project(points)
    points, row, column = points[seen], np.round(v[seen]).astype(int), np.round(u[seen]).astype(int)
    near = points[KDTree(points).query(points, 15, workers=threads)[1]]
    near -= near.mean(axis=1, keepdims=True)
    values = np.linalg.eigvalsh(near.transpose(0, 2, 1) @ near).clip(1e-9)
    channels = (100 - points[:, 2], scan.intensity[seen], np.log(values[:, 2] / values[:, 0]))
    far_first, pictures = np.argsort(-points[:, 2]), []
    for channel in channels:
        sparse = np.zeros((camera.lens.height, camera.lens.width), np.float32)
        sparse[row[far_first], column[far_first]] = channel[far_first]
        pictures.append(_ip_basic(sparse))
    return np.dstack(pictures)[row.min() :]


def _ip_basic(sparse: Array) -> Array:
    dense = cv2.morphologyEx(
        cv2.dilate(sparse, DIAMOND), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)
    )
    for size in (7, 31):
        dense = np.where(dense > 0, dense, cv2.dilate(dense, np.ones((size, size), np.uint8)))
    return cv2.GaussianBlur(cv2.medianBlur(dense, 5), (5, 5), 0)
