"""Keyframes and their codes as bytes."""

import struct
import zlib

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ScanCode
from cmpr_ros.geometry.transforms import to_pose
from cmpr_ros.mapping.keyframes import Keyframe
from cmpr_ros.views.cloud import STEP, Cloud

PLACE = np.dtype([("pose", "<f8", 7), ("stamp", "<i8"), ("drive", "<i4"), ("scan", "<i4")])
"""A keyframe's map_from_cloud, its time, and which scan of which drive it is."""
CLOUD_HEADER, CODE_HEADER = struct.Struct("<Id"), struct.Struct("<4I")


def place_of(map_from_cloud: Array, stamp: int, drive: int, scan: int) -> Array:
    """One row of a map's table."""
    return np.array((to_pose(map_from_cloud), stamp, drive, scan), PLACE)


def pack_keyframe(keyframe: Keyframe, drive: int) -> bytes:
    """A keyframe's record."""
    place = place_of(keyframe.map_from_cloud, keyframe.stamp, drive, keyframe.number)
    return pack_scan(place, keyframe.cloud)


def pack_scan(place: Array, cloud: Cloud) -> bytes:
    """Neighbouring points differ little, so their differences are what is compressed."""
    steps: Array = np.diff(np.round(cloud.xyz.T / STEP).astype(np.int16), prepend=np.int16(0))
    folded = ((steps << 1) ^ (steps >> 15)).astype("<u2", order="C")
    planes = folded.view(np.uint8).reshape(-1, 2).T.tobytes() + cloud.intensity.tobytes()
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    header = CLOUD_HEADER.pack(len(cloud.xyz), cloud.intensity_scale)
    return place.tobytes() + header + packer.compress(planes) + packer.flush()


def unpack_place(record: bytes) -> Array:
    """The table row at the start of a scan's record."""
    return np.frombuffer(record, PLACE, 1).copy().reshape(())


def with_drive(record: bytes, drive: int) -> bytes:
    """A scan's record under another drive number."""
    place = unpack_place(record)
    place["drive"] = drive
    return place.tobytes() + record[PLACE.itemsize :]


def unpack_cloud(record: bytes) -> Cloud:
    """The exact cloud that was packed."""
    count, scale = CLOUD_HEADER.unpack_from(record, PLACE.itemsize)
    planes = np.frombuffer(zlib.decompress(record[PLACE.itemsize + CLOUD_HEADER.size :]), np.uint8)
    low, high = planes[: 6 * count].reshape(2, 3, count).astype(np.uint16)
    folded = low | (high << 8)
    steps = (folded >> 1).astype(np.int16) ^ -(folded & 1).astype(np.int16)
    xyz = np.cumsum(steps, axis=1, dtype=np.int16).T.astype(np.float32, order="C")
    return Cloud(xyz * np.float32(STEP), planes[6 * count :], scale)


def pack_code(code: ScanCode) -> bytes:
    """Sizes, then the summary, points, features and matchability."""
    arrays = (
        code.summary.astype("<f2"),
        np.round(code.points / STEP).astype("<i2"),
        code.features,
        np.round(255 * code.matchability).astype(np.uint8),
    )
    header = CODE_HEADER.pack(*code.summary.shape, *code.features.shape)
    return header + b"".join(array.tobytes() for array in arrays)


def unpack_code(record: bytes) -> ScanCode:
    """The inverse of `pack_code`."""
    headings, values, count, width = CODE_HEADER.unpack_from(record)
    layout = np.dtype(
        [
            ("summary", "<f2", (headings, values)),
            ("points", "<i2", (count, 3)),
            ("features", "i1", (count, width)),
            ("matchability", "u1", (count,)),
        ]
    )
    summary, points, features, level = np.frombuffer(record, layout, 1, CODE_HEADER.size)[0]
    return ScanCode(
        summary.copy(), points * np.float32(STEP), features.copy(), level / np.float32(255)
    )
