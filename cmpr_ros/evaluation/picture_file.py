"""The picture of `inspect` as a file, marked so that it is never confused with a camera's."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
from PIL.PngImagePlugin import PngInfo

from cmpr_ros.arrays import Array
from cmpr_ros.output import Kind, replacing
from cmpr_ros.views.pictures import depth_colours

MARK = "cmpr_ros inspect"
CAPTION = 16
"""Pixels high."""


def contact_sheet(pictures: Mapping[str, Array]) -> Array:
    """Several RGB pictures in a grid, each under its name. One stays as it is."""
    if len(pictures) == 1:
        return next(iter(pictures.values()))
    height, width, _ = np.max([picture.shape for picture in pictures.values()], axis=0).tolist()
    columns, height = math.ceil(math.sqrt(len(pictures))), height + CAPTION
    sheet = PIL.Image.new("RGB", (columns * width, math.ceil(len(pictures) / columns) * height))
    for i, (name, picture) in enumerate(pictures.items()):
        left, top = i % columns * width, i // columns * height
        sheet.paste(PIL.Image.fromarray(picture), (left, top + CAPTION))
        PIL.ImageDraw.Draw(sheet).text((left + 4, top + 2), name)
    return np.asarray(sheet)


def write_picture(path: Path, picture: Array) -> None:
    """Store (H, W, 3) RGB pixels: as a JPEG if the name says so, and otherwise as a PNG."""
    image = PIL.Image.fromarray(picture)
    with replacing(path, PICTURE, binary=True) as stream:
        if path.suffix.lower() in (".jpg", ".jpeg"):
            image.save(stream, "JPEG", quality=95, comment=MARK)
        else:
            (notes := PngInfo()).add_text("comment", MARK)
            image.save(stream, "PNG", pnginfo=notes, compress_level=1)


def _is_marked(path: Path) -> bool:
    with PIL.Image.open(path) as image:
        return image.info.get("comment") in (MARK, MARK.encode())


def _shows_a_scan(path: Path) -> bool:
    """A photograph has hardly any of the scale's exact colours, and a depth image nothing else."""
    with PIL.Image.open(path) as image:
        if (image.format, image.mode) != ("PNG", "RGB"):
            return False
        pixels = np.asarray(image) @ (place := np.array([1 << 16, 1 << 8, 1]))
    dots = np.isin(pixels, depth_colours(np.geomspace(3, 80, 1000)[None]) @ place)
    return len(np.unique(pixels[dots])) >= 50 and len(np.unique(pixels[~dots])) >= 50


PICTURE = Kind(
    "a picture of inspect",
    _is_marked,
    _shows_a_scan,
    suffixes=r"\.(png|jpe?g)",
    advice="a picture's must end in .png or .jpg",
)
