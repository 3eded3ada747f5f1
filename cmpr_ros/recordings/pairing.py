"""Joining a recording's images with its scans."""

from collections.abc import Iterator

from cmpr_ros.geometry.sensors import Image, Scan
from cmpr_ros.recordings.recording import Reading, Recording


def nearest_scans(recording: Recording) -> Iterator[tuple[Reading[Image], Reading[Scan]]]:
    """Each image with the scan nearest to it in time."""
    scans = recording.scans()
    scan, following = next(scans, None), next(scans, None)
    if scan is None:
        return
    for image in recording.images():
        while following and abs(following.stamp - image.stamp) <= abs(scan.stamp - image.stamp):
            scan, following = following, next(scans, None)
        yield image, scan
