"""Image files and compressed buffers."""

import io
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError

MAX_PIXELS = 80_000_000


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or beyond the limit, before it is decoded."""
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"the image is {width}x{height}; it must have 1 to {MAX_PIXELS:,} pixels")


def decompress(data: bytes | Array, name: str = "the compressed image") -> Array:
    """(H, W) grey or (H, W, 3) BGR pixels of a JPEG or PNG, at its own bit depth."""
    try:
        check_size(*PIL.Image.open(io.BytesIO(bytes(data))).size)
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not a JPEG or PNG of at most {MAX_PIXELS:,} pixels") from error
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise InputError(f"{name} is damaged or cut short")
    return pixels


def to_rgb(pixels: Array, conversion: int | None = None) -> Array:
    """8-bit RGB from grey or BGR pixels, or by an OpenCV conversion."""
    if pixels.dtype.kind != "u" or pixels.dtype.itemsize > 2:  # From 0 to 1, or on any scale.
        pixels = np.nan_to_num(pixels.astype(np.float64), posinf=0).clip(0)
        top = float(pixels.max())
        pixels = (pixels / (1 if top <= 1 else max(top, 255)) * 255).round().astype(np.uint8)
    elif pixels.dtype.itemsize == 2:  # Cameras fill 10 to 16 of the bits.
        bits = max(int(pixels.max()).bit_length(), 8)
        pixels = (pixels >> (bits + bits % 2 - 8)).astype(np.uint8)
    if conversion is None:
        conversion = cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB
    return cv2.cvtColor(pixels, conversion)


def read_image(path: Path) -> Array:
    """(H, W, 3) uint8 RGB pixels of a file."""
    return to_rgb(decompress(path.read_bytes(), str(path)))
