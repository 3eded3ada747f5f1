"""Joining a recording's images with its scans."""

from collections.abc import Iterable, Iterator

from cmpr_ros.geometry.sensors import Image, Scan
from cmpr_ros.recordings.recording import Reading, Recording


def nearest_scans(
    recording: Recording, images: Iterable[Reading[Image]] | None = None
) -> Iterator[tuple[Reading[Image], Reading[Scan]]]:
    """Each image, or each of some, with the scan nearest to it in time."""
    scans = recording.scans()
    scan, following = next(scans, None), next(scans, None)
    if scan is None:
        return
    for image in recording.images() if images is None else images:
        while following and abs(following.stamp - image.stamp) <= abs(scan.stamp - image.stamp):
            scan, following = following, next(scans, None)
        yield image, scan
