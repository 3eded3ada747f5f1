"""Views for people to look at. All pictures are RGB."""

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.transforms import apply
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import Cloud
from cmpr_ros.views.scan_view import render


def depth_colours(depth: Array) -> Array:
    """Red at 3 m to blue at 80 m, and black for no depth. `depth` is (H, W)."""
    level = np.interp(np.log(depth.clip(min=1)), np.log([3, 80]), [240, 10]).astype(np.uint8)
    return cv2.applyColorMap(level, cv2.COLORMAP_TURBO)[..., ::-1] * (depth > 0)[..., None]


def beside(rgba: Array, camera: ViewCamera, cloud: Cloud) -> Array:
    """An image's view, and to its right a cloud in the same frame, shaded by intensity."""
    coarse = camera.resized(round(camera.fov / 0.4), round((camera.up + camera.down) / 0.33))
    depth, brightness, _ = render(coarse, cloud).channels()
    shaded = (depth_colours(depth) * (0.75 + 0.25 * brightness)[..., None]).astype(np.uint8)
    size = (2 * coarse.width, 2 * coarse.height)
    return np.hstack([cv2.resize(picture, size) for picture in (rgba[..., :3], shaded)])


def overlay(image: Image, xyz: Array, camera_from_points: Array) -> Array:
    """Points drawn on the image as it was taken."""
    points = apply(camera_from_points, xyz)
    u, v, seen = image.camera.lens.project(points)
    depth = np.full(image.pixels.shape[:2], np.inf, np.float32)
    np.minimum.at(
        depth, (np.round(v[seen]).astype(int), np.round(u[seen]).astype(int)), points[seen, 2]
    )
    dot = max(depth.shape[1] // 600, 1)
    depth = np.nan_to_num(cv2.erode(depth, np.ones((dot, dot), np.uint8)), posinf=0)
    return np.where(depth[..., None] > 0, depth_colours(depth), image.pixels)


def encoded(picture: Array, suffix: str) -> bytes:
    """The bytes of a .png or .jpg file."""
    if suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"a picture's name must end in .png or .jpg, not '{suffix}'")
    return cv2.imencode(suffix, np.ascontiguousarray(picture[..., ::-1]))[1].tobytes()
