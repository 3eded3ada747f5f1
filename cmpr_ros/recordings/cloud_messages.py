"""PointCloud2, as any driver lays it out."""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.recordings.messages import Message, stamp_of

MAX_POINTS = 20_000_000
FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
INTENSITY_FIELDS = ("intensity", "i", "reflectivity", "reflectance", "remission", "signal")
TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time", "times", "stamps")
LONGEST_SWEEP = 0.5
"""Seconds. The unit of per-point times is the largest in which a sweep is no longer than this."""


def decode_cloud(message: Message, base_from_lidar: Array) -> Scan:
    """The points of a message. Missing returns are left in."""
    height, width, step = int(message.height), int(message.width), int(message.point_step)
    if height * width > MAX_POINTS:
        raise InputError(f"the cloud has {height * width:,} points; the limit is {MAX_POINTS:,}")
    if height * width == 0:
        return Scan(np.zeros((0, 3), np.float32), None, base_from_lidar)
    row_step = max(int(message.row_step), width * step)  # Some drivers leave it at zero.
    data = np.frombuffer(message.data, np.uint8)
    if len(data) < (height - 1) * row_step + width * step:
        raise InputError(f"the cloud's {len(data)} bytes are too few for {width}x{height} points")
    fields = {field.name.lower(): field for field in message.fields}

    def column(*names: str) -> Array | None:
        field = next((fields[name] for name in names if name in fields), None)
        if field is None:
            return None
        if field.datatype not in FIELD_TYPES:
            raise InputError(f"the cloud's field '{field.name}' has unknown type {field.datatype}")
        kind = np.dtype("<>"[bool(message.is_bigendian)] + FIELD_TYPES[field.datatype])
        if field.offset + kind.itemsize > step:
            raise InputError(f"the cloud's field '{field.name}' lies outside its {step}-byte point")
        values: Array = np.ndarray((height, width), kind, data, field.offset, (row_step, step))
        return values.reshape(-1)

    is_double = "x" in fields and FIELD_TYPES.get(fields["x"].datatype) == "f8"  # As UTM needs.
    xyz = np.empty((height * width, 3), np.float64 if is_double else np.float32)
    for axis, name in enumerate("xyz"):
        if (values := column(name)) is None:
            raise InputError(f"the cloud has no field '{name}', only {', '.join(fields) or 'none'}")
        with np.errstate(over="ignore", invalid="ignore"):
            xyz[:, axis] = values
    times = column(*TIME_FIELDS)
    if times is not None:
        returned = np.isfinite(xyz[:, 0]) & (xyz[:, 0] != 0)
        times = _seconds_after(stamp_of(message), times, returned)
    return Scan(xyz, column(*INTENSITY_FIELDS), base_from_lidar, times)


def _seconds_after(stamp: int, values: Array, returned: Array) -> Array | None:
    with np.errstate(invalid="ignore"):
        times = values.astype(float)
    known = times[returned & np.isfinite(times)]
    if not len(known) or (first := float(known.min())) == (last := float(known.max())):
        return None
    unit = next((u for u in (1, 1e-3, 1e-6, 1e-9) if (last - first) * u <= LONGEST_SWEEP), None)
    if unit is None:
        return None
    # Relative to the stamp, on the stamp's clock, or on a clock of the sensor's own.
    zero = next((z for z in (0, stamp / SECOND / unit) if abs(first - z) * unit < 1), first)
    return (np.nan_to_num(times, nan=first).clip(first, last) - zero) * unit
