"""What a recording, a map or a model holds, and what is wrong with it."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.manifest import read_manifest
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.picture_file import contact_sheet
from cmpr_ros.geometry.trajectory import SECOND, time_range
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, invert, yaw_of
from cmpr_ros.mapping.index import index_type
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings.pairing import nearest_scans
from cmpr_ros.recordings.recording import Reading, Recording, T
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.cloud import base_from_cloud, to_cloud
from cmpr_ros.views.image_view import ImageViewer
from cmpr_ros.views.pictures import overlay


def describe_model(folder: Path) -> list[str]:
    """A model's manifest, once its files are checked."""
    manifest = read_manifest(folder)
    camera, size = manifest.camera, sum(path.stat().st_size for path in folder.rglob("*"))
    return [
        f"model {manifest.identity}: method {manifest.method}, format "
        f"{manifest.format}, {size / 1e6:.1f} MB",
        f"view: {camera.width}x{camera.height} {camera.projection}, {camera.fov:.0f} deg wide, "
        f"{camera.up:g} deg up to {camera.down:g} deg down; {manifest.headings} headings",
        f"a new hypothesis has log-odds of {manifest.likelihood.birth:.2f} in a map of "
        f"{manifest.likelihood.keyframes} keyframes",
    ]


def describe_map(folder: Path) -> list[str]:
    """A map's contents, once every byte is checked."""
    stored = Map(folder, check_all=True)
    manifest, index = stored.manifest, stored.index
    extent = ", ".join(
        f"{axis} {v.min():.1f} to {v.max():.1f}"
        for axis, v in zip("xyz", stored.positions.T, strict=True)
    )
    return [
        f"map: {summary(stored)}; all checksums are right",
        f"frame: {manifest.world.frame}"
        + (f", from {manifest.world.origin}" if manifest.world.origin else ""),
        f"extent: {extent}",
        f"drives: {', '.join(manifest.drives)}",
        f"model: {manifest.method} {manifest.model}",
        f"index: {index.ntotal} views of {index.d} values, {index_type(index.ntotal, index.d)}",
    ]


def summary(stored: Map) -> str:
    """A map's size."""
    size = sum(file.size for file in stored.manifest.files)
    return f"{len(stored)} keyframes over {stored.length():.0f} m, {size / 1e6:.1f} MB"


class Inspection:
    """A recording's sensors and poses as they would be used. Each problem names its remedy."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._spans = recording, dict[str, tuple[int, int]]()
        self.lines = [
            f"recording: {recording.path}",
            *(f"  {line}" for line in recording.sources()),
        ]
        self.problems: list[str] = []
        self._pictures: dict[str, Array] = {}
        self._cameras: dict[str, str] = {}
        lidar = self._check("LiDAR, needed by build_map", self._lidar)
        self._check("camera, needed by localize", self._find_cameras)
        cameras = [
            self._check(f"{label}, needed by localize", partial(self._camera, label))
            for label in self._cameras
        ]
        self._check("poses, needed by build_map and evaluate", self._poses)
        self.usable = lidar or any(cameras)
        for (a, first), (b, second) in itertools.combinations(self._spans.items(), 2):
            if first[1] < second[0] or second[1] < first[0]:
                self.problems.append(
                    f"clocks: {a} and {b} never overlap in time; stamp both by one clock"
                )
        for label in self._cameras:
            if {"LiDAR", label} <= set(self._spans):
                self._check("picture", partial(self._draw, label))
        self.picture = contact_sheet(self._pictures) if self._pictures else None

    def _check(self, what: str, look: Callable[[], None]) -> bool:
        try:
            look()
        except InputError as error:
            if not any(str(error) in problem for problem in self.problems):
                self.problems.append(f"{what}: {error}")
            return False
        return True

    def _stream(self, name: str, readings: Iterator[Reading[T]]) -> T:
        """Note a stream's rate and clock, and give its first item."""
        if (first := next(readings, None)) is None:
            raise InputError("it has no readings")
        stamps = [first.stamp, *(reading.stamp for reading in readings)]
        self._spans[name] = (min(stamps), max(stamps))
        count = len(stamps)
        step = np.median(np.diff(stamps)) / SECOND if count > 1 else 0
        rate = f" at {1 / step:.1f} Hz" if step > 0 else ""
        source = self._recording.sensor_source(self._cameras.get(name))
        self.lines.append(
            f"{name}: {source}; {count} readings{rate}, {time_range(*self._spans[name])}"
        )
        return first.load()

    def _lidar(self) -> None:
        scan = self._stream("LiDAR", self._recording.scans())
        cloud = to_cloud(scan)
        intensity = (
            f"intensity up to {cloud.intensity_scale:g}"
            if cloud.intensity_scale
            else "no intensity"
        )
        times = "no per-point times" if scan.times is None else "per-point times, so it is deskewed"
        self.lines.append(
            f"  {len(scan.xyz)} points, {intensity}, {times}; {_mount(scan.base_from_lidar)}"
        )

    def _find_cameras(self) -> None:
        names = self._recording.cameras()
        self._cameras = {f"camera {i}" if names[1:] else "camera": n for i, n in enumerate(names)}

    def _camera(self, label: str) -> None:
        image = self._stream(label, self._recording.images_of(self._cameras[label]))
        lens, mount = image.camera.lens, image.camera.base_from_camera
        fov = math.degrees(2 * math.atan(lens.width / 2 / lens.fx))
        distortion = lens.model if any(lens.distortion) else "no distortion"
        place = (
            "no mount, so poses are the camera's"
            if mount is None
            else _mount(mount @ BODY_FROM_OPTICAL.T)
        )
        self.lines.append(
            f"  {lens.width}x{lens.height}, about {fov:.0f} deg wide, {distortion}; {place}"
        )
        ImageViewer(ViewCamera())(image)

    def _poses(self) -> None:
        poses, odometry = self._recording.poses(), self._recording.odometry()
        self._spans["poses"] = (poses.first, poses.last)
        self.lines.append(f"poses: {poses.name}, {time_range(poses.first, poses.last)}")
        self.lines.append(f"odometry for tracking: {odometry.source if odometry else 'none'}")
        if "LiDAR" in self._spans:
            picker = KeyframePicker(MapSettings.spacing)
            count = sum(1 for _ in picker.of_drive(self._recording, poses))
            true = sum(step.is_true for step in picker.check.steps)
            self.lines.append(
                f"keyframes: {count}; the scans bear out {true} of {len(picker.check.steps)} steps"
            )
            self.lines += [f"  {line}" for line in picker.remarks(self._recording.scan_count())]

    def _draw(self, label: str) -> None:
        images = self._recording.images_of(self._cameras[label])
        pairs = itertools.islice(nearest_scans(self._recording, images), 10)
        pair = min(pairs, key=lambda pair: abs(pair[0].stamp - pair[1].stamp))
        image, scan = pair[0].load(), pair[1].load()
        if image.camera.base_from_camera is None:
            raise InputError(
                "no transform joins the camera to the robot; record /tf_static, or "
                "give --calibration"
            )
        if image.pixels.shape[:2] == (image.camera.lens.height, image.camera.lens.width):
            self._pictures[self._cameras[label]] = overlay(
                image,
                to_cloud(scan).xyz,
                invert(image.camera.base_from_camera) @ base_from_cloud(scan),
            )


def _mount(base_from_body: Array) -> str:
    x, y, z = base_from_body[:3, 3]
    pitch = -math.degrees(math.asin(np.clip(base_from_body[2, 0], -1, 1)))
    return (
        f"mounted at {x:.2f}, {y:.2f}, {z:.2f} m, yaw "
        f"{math.degrees(yaw_of(base_from_body)):.0f} deg, pitch {pitch:.0f} deg"
    )
