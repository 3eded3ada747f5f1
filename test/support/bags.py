"""A short, clean recording as messages, for tests to spoil in one way each."""

import copy
import itertools

import numpy as np

from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.discovery import open_recording
from cmpr_ros.recordings.messages import CLOUD
from cmpr_ros.recordings.outgoing import build, header, outgoing
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings

DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}


class Sample:
    """Six frames of the test town, 0.4 s apart."""

    def __init__(self):
        drive = SimulatedDrive(
            PassSettings(town=3, length=200, camera_rate=2.5, lidar_rate=2.5, beams=32)
        )
        images, scans = (
            list(itertools.islice(each, 6)) for each in (drive.images(), drive.scans())
        )
        self.stamps = [reading.stamp for reading in scans]
        self.poses = [drive.poses().at(stamp) for stamp in self.stamps]
        self.scans = [reading.load() for reading in scans]
        self.image, self.scan = images[0].load(), self.scans[0]
        self._messages = list(outgoing(images, scans, drive.poses()))

    def messages(self, *without):
        return copy.deepcopy([each for each in self._messages if each.topic not in without])

    def first(self, topic):
        return copy.deepcopy(next(each.message for each in self._messages if each.topic == topic))


def recorded(path, messages, **settings):
    write_bag(path, sorted(messages, key=lambda each: each.stamp))
    return open_recording(path, RecordingSettings(**settings))


def cloud_of(columns, stamp=0, big_endian=False, point_padding=0, height=1, row_padding=0):
    """A PointCloud2 of named columns, in their order and with their types."""
    offsets = np.cumsum([0, *(values.dtype.itemsize for values in columns.values())]).tolist()
    formats = [values.dtype.newbyteorder(">" if big_endian else "<") for values in columns.values()]
    step = offsets[-1] + point_padding
    layout = {"names": list(columns), "formats": formats, "offsets": offsets[:-1], "itemsize": step}
    points = np.zeros(len(columns["x"]), np.dtype(layout))
    for name, values in columns.items():
        points[name] = values
    rows = np.pad(points.view(np.uint8).reshape(height, -1), ((0, 0), (0, row_padding)))
    fields = [
        build("sensor_msgs/msg/PointField", name, offset, DATATYPES[values.dtype.str[1:]], 1)
        for (name, values), offset in zip(columns.items(), offsets, strict=False)
    ]
    shape = (height, len(points) // height)
    return build(
        CLOUD,
        header(stamp, "lidar"),
        *shape,
        fields,
        big_endian,
        step,
        rows.shape[1],
        rows.ravel(),
        True,
    )


def assert_same_recording(found, sample, atol=1e-6):
    """Its first scan and image, and all its stamps and poses, are the sample's."""
    scans, images = list(found.scans()), list(found.images())
    assert [r.stamp for r in scans] == [r.stamp for r in images] == sample.stamps
    scan, image = scans[0].load(), images[0].load()
    np.testing.assert_array_equal(scan.xyz, sample.scan.xyz)
    np.testing.assert_array_equal(image.pixels, sample.image.pixels)
    assert image.camera.lens.fx == sample.image.camera.lens.fx
    np.testing.assert_allclose(scan.base_from_lidar, sample.scan.base_from_lidar, atol=atol)
    np.testing.assert_allclose(
        image.camera.base_from_camera, sample.image.camera.base_from_camera, atol=atol
    )
    np.testing.assert_allclose(
        [found.poses().at(s) for s in sample.stamps], sample.poses, atol=atol, rtol=0
    )
