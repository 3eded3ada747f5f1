"""Image, CompressedImage and CameraInfo."""

from dataclasses import replace

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.recordings.images import check_size, decompress, to_rgb
from cmpr_ros.recordings.messages import Message

# ROS names a Bayer pattern by its first row, and OpenCV by its second, from the second pixel.
BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
FAMILIES = {
    "rgb": (3, cv2.COLOR_RGBA2RGB),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, conversion) for name, conversion in BAYER.items()},
}
ENCODINGS = {
    **{
        f"{name}{8 * size}": (f"u{size}", *family)
        for name, family in FAMILIES.items()
        for size in (1, 2)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8uc1": ("u1", *FAMILIES["mono"]),
    "8uc3": ("u1", *FAMILIES["bgr"]),
}
"""By encoding: the type of a value, the values in a pixel, and the conversion to RGB."""
DEPTH_ENCODINGS = {"32fc1": ("f4", 1.0), "16uc1": ("u2", 0.001)}


def decode_image(message: Message) -> Array:
    """(H, W, 3) uint8 RGB pixels of a raw or compressed image."""
    if hasattr(message, "format"):
        pixels, described = (
            decompress(np.frombuffer(message.data, np.uint8)),
            message.format.lower(),
        )
        if pixels.ndim == 2:
            return to_rgb(pixels, BAYER.get(described[: len("bayer_rggb")]))
        return to_rgb(pixels, cv2.COLOR_RGBA2RGB if "compressed rgb" in described else None)
    if (encoding := message.encoding.lower()) not in ENCODINGS:
        raise InputError(
            f"unknown image encoding '{message.encoding}'; publish rgb8, bgr8, rgba8, bgra8, "
            "mono8, mono16, yuv422, a Bayer encoding, JPEG or PNG"
        )
    kind, channels, conversion = ENCODINGS[encoding]
    pixels = _pixels(message, kind, channels)
    if channels == 2 and message.width % 2:
        raise InputError(f"a {encoding} image cannot be {message.width} pixels wide")
    return pixels if encoding == "rgb8" else to_rgb(pixels, conversion)


def decode_depth(message: Message) -> Array:
    """(H, W) float32 metres, 0 where there is no depth."""
    if (encoding := message.encoding.lower()) not in DEPTH_ENCODINGS:
        raise InputError(f"a depth image must be 32FC1 or 16UC1, not '{message.encoding}'")
    kind, metres = DEPTH_ENCODINGS[encoding]
    depth = np.nan_to_num(_pixels(message, kind, 1)[..., 0], posinf=0, neginf=0)
    return (depth * metres).astype(np.float32)


def _pixels(message: Message, kind: str, channels: int) -> Array:
    height, width, step = int(message.height), int(message.width), int(message.step)
    check_size(width, height)
    dtype = np.dtype("<>"[bool(message.is_bigendian)] + kind)
    data, pixel = np.frombuffer(message.data, np.uint8), channels * dtype.itemsize
    if step < width * pixel or len(data) < (height - 1) * step + width * pixel:
        raise InputError(
            f"{len(data)} bytes in rows of {step} are too few for a {width}x{height} "
            f"{message.encoding} image"
        )
    view: Array = np.ndarray(
        (height, width, channels), dtype, data, 0, (step, pixel, dtype.itemsize)
    )
    return np.ascontiguousarray(view, dtype.newbyteorder("="))


def decode_lens(info: Message, rectified: bool) -> tuple[Lens, Array]:
    """The lens after binning and ROI, and its centre in the stamped frame (a stereo baseline)."""
    k, p, d = (
        np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float).tolist()
        for name in "kpd"  # ROS 1 has them in capitals.
    )
    size, centre = (int(info.width), int(info.height)), np.zeros(3)
    if p[0] > 0 and (rectified or k[0] == 0):
        lens = Lens(*size, p[0], p[5], p[2], p[6])
        centre[:2] = -p[3] / lens.fx, -p[7] / lens.fy
    elif rectified or not (info.distortion_model or any(d)):
        lens = Lens(*size, k[0], k[4], k[2], k[5])
    else:
        lens = Lens(*size, k[0], k[4], k[2], k[5], info.distortion_model, tuple(d))
    if (roi := info.roi).width and roi.height:
        cx, cy = lens.cx - roi.x_offset, lens.cy - roi.y_offset
        lens = replace(lens, width=int(roi.width), height=int(roi.height), cx=cx, cy=cy)
    return lens.shrunk(max(int(info.binning_x), 1), max(int(info.binning_y), 1)), centre
