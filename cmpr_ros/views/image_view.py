"""Any camera's image, undistorted and levelled into the canonical camera."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, UP, from_euler, invert, levelled
from cmpr_ros.views.camera import ViewCamera


def base_from_view(base_from_camera: Array, up: Array = UP) -> Array:
    """The level frame at the camera that looks where the camera looks."""
    base_from_level = levelled(up, base_from_camera[:3, 3])
    ahead = base_from_camera[:3, 2] @ base_from_level[:3, :3]
    if abs(ahead[2]) > 0.9:
        raise InputError(
            "the camera's frame looks straight up or down, so it is probably a body frame; "
            "stamp images with the optical frame (z ahead, x right), or give base_from_camera "
            "in a calibration file"
        )
    return base_from_level @ from_euler(yaw=math.atan2(ahead[1], ahead[0]))


def shrink(pixels: Array, lens: Lens, view: ViewCamera) -> tuple[Array, Lens]:
    """Average whole blocks of pixels down to about the view's resolution, against aliasing."""
    if pixels.shape[:2] != (lens.height, lens.width):
        raise InputError(
            f"the image is {pixels.shape[1]}x{pixels.shape[0]} but its calibration is for "
            f"{lens.width}x{lens.height}; calibrate at this size, or set binning and ROI"
        )
    across = max(min(int(lens.fx / view.intrinsics[0] + 0.1), lens.width), 1)
    down = max(min(round(lens.fy / view.intrinsics[1]), lens.height), 1)
    if across == down == 1:
        return pixels, lens
    lens = lens.shrunk(across, down)
    whole = pixels[: lens.height * down, : lens.width * across]
    return cv2.resize(whole, (lens.width, lens.height), interpolation=cv2.INTER_AREA), lens


class ImageWarp:
    """The lookup from one lens to one view."""

    def __init__(self, lens: Lens, view: ViewCamera, camera_from_view: Array | None = None) -> None:
        """`camera_from_view` turns view rays into optical ones; by default the camera is level."""
        turn = (BODY_FROM_OPTICAL.T if camera_from_view is None else camera_from_view)[:3, :3]
        u, v, self.seen = lens.project(cv2.transform(view.rays, turn))
        self._u, self._v = (np.where(self.seen, w, 0).astype(np.float32) for w in (u, v))

    def __call__(self, pixels: Array) -> Array:
        """(H, W, 4) uint8: RGB, and 255 where the camera sees the pixel. The rest is 0."""
        colour = cv2.remap(pixels, self._u, self._v, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        rgba = cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA)
        return cv2.bitwise_and(rgba, rgba, mask=self.seen.view(np.uint8))


@dataclass(frozen=True)
class ImageView:
    """An image in a canonical camera."""

    image: Image
    camera: ViewCamera
    rgba: Array
    robot_from_view: Array
    """The robot is its base frame, or the camera's optical frame where the mount is unknown."""
    camera_from_view: Array

    @property
    def width(self) -> float:
        """The radians across that the camera sees of it."""
        return math.radians(self.camera.fov) * float(self.rgba[..., 3].any(axis=0).mean())

    def given_depth(self) -> Array:
        """(H, W) float32: the image's own depth picture, as depth in this view."""
        lens, depth = self.image.camera.lens, self.image.depth
        assert depth is not None
        rays = cv2.transform(self.camera.rays, self.camera_from_view[:3, :3])
        u, v, seen = lens.project(rays)
        row = ((v + 0.5) * depth.shape[0] / lens.height)[seen].astype(int)
        column = ((u + 0.5) * depth.shape[1] / lens.width)[seen].astype(int)
        warped = np.zeros(seen.shape, np.float32)
        warped[seen] = depth[row, column] / rays[..., 2][seen]
        return warped


class ImageViewer:
    """Warps images, and keeps each camera's lookup for as long as it stays the same."""

    def __init__(self, camera: ViewCamera) -> None:
        self.camera = camera
        self._known: dict[str, tuple[tuple[Lens, bytes], ImageWarp]] = {}

    def __call__(self, image: Image) -> ImageView:
        mount = image.camera.base_from_camera
        robot_from_view = (
            BODY_FROM_OPTICAL.T if mount is None else base_from_view(mount, image.camera.up)
        )
        camera_from_view = robot_from_view if mount is None else invert(mount) @ robot_from_view
        pixels, lens = shrink(image.pixels, image.camera.lens, self.camera)
        key = (lens, camera_from_view.tobytes())
        known = self._known.get(image.camera.name)
        if known is None or known[0] != key:
            known = self._known[image.camera.name] = (
                key,
                ImageWarp(lens, self.camera, camera_from_view),
            )
        return ImageView(image, self.camera, known[1](pixels), robot_from_view, camera_from_view)
