"""Image and CompressedImage."""

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.recordings.images import check_size, decompress, to_rgb
from cmpr_ros.recordings.messages import Message
from cmpr_ros.recordings.video import VideoFrame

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
    **{
        f"{name}c{channels}": (kind, *FAMILIES[family])
        for name, kind in (("8u", "u1"), ("16u", "u2"), ("32f", "f4"), ("64f", "f8"))
        for channels, family in ((1, "mono"), (3, "bgr"), (4, "bgra"))
    },
}
"""By encoding: the type of a value, the values in a pixel, and the conversion to RGB."""
PLANAR = {"nv12": (2, 0), "nv21": (2, 1), "nv24": (1, 0), "nv42": (1, 1)}
"""By encoding: the pixels along each side that share a colour, and the place of U beside V."""
_BT601 = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]])
RGB_FROM_YUV = np.column_stack([_BT601, -_BT601 @ (16, 128, 128)])
"""As OpenCV converts the other YUV layouts."""
DEPTH_ENCODINGS = {"32fc1": ("f4", 1.0), "16uc1": ("u2", 0.001)}


def decode_image(message: Message) -> Array:
    """(H, W, 3) uint8 RGB pixels of a raw or compressed image."""
    if isinstance(message, VideoFrame):
        check_size(message.picture.width, message.picture.height)
        return message.picture.to_ndarray(format="rgb24")
    if hasattr(message, "format"):
        pixels, described = (
            decompress(np.frombuffer(message.data, np.uint8)),
            message.format.lower(),
        )
        if pixels.ndim == 2:
            return to_rgb(pixels, BAYER.get(described[: len("bayer_rggb")]))
        return to_rgb(pixels, cv2.COLOR_RGBA2RGB if "compressed rgb" in described else None)
    if (encoding := message.encoding.lower()) in PLANAR:
        return _from_planes(message, *PLANAR[encoding])
    if encoding not in ENCODINGS:
        raise InputError(
            f"unknown image encoding '{message.encoding}'; publish rgb8, bgr8, rgba8, bgra8, "
            "mono8, mono16, yuv422, nv12, nv21, nv24, a Bayer encoding, JPEG, PNG, H.264 or H.265"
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


def _from_planes(message: Message, block: int, u_at: int) -> Array:
    """A plane of brightness, and then one of colour pairs. Drivers count `step` in either way."""
    height, width = int(message.height), int(message.width)
    check_size(width, height)
    data = np.frombuffer(message.data, np.uint8)
    row = len(data) * block**2 // (height * (block**2 + 2))
    row = int(message.step) if width <= message.step <= row else width
    if (
        height % block
        or width % block
        or row % block
        or len(data) < row * height * (1 + 2 / block**2)
    ):
        raise InputError(f"{len(data)} bytes are no {width}x{height} {message.encoding} image")
    brightness = data[: row * height].reshape(height, row)[:, :width]
    colour = data[row * height :][: 2 * row * height // block**2].reshape(height // block, -1, 2)
    u, v = (
        colour[:, : width // block, at].repeat(block, 0).repeat(block, 1) for at in (u_at, 1 - u_at)
    )
    yuv = np.dstack([brightness, u, v])
    return cv2.transform(yuv, RGB_FROM_YUV)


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
