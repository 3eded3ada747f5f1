"""Maps from recordings and from other maps."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import time_range
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.packing import pack_scan, place_of
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.mapping.workspace import Workspace, require_replaceable
from cmpr_ros.recordings.discovery import open_recording
from cmpr_ros.recordings.odometry import OWN_ORIGIN, estimate_poses
from cmpr_ros.recordings.recording import Poses, Recording, RecordingSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drive:
    """A recording with the poses to map it by."""

    recording: Recording
    poses: Poses

    @property
    def world(self) -> World:
        """The frame of the poses."""
        return World(self.poses.frame, self.poses.world)


def build(sources: Sequence[Map | Drive], model: Model, settings: MapSettings) -> Map:
    """Make one map of some maps and drives. A build that was interrupted goes on where it was."""
    world = shared_world(sources)
    model.scan_graph  # noqa: B018  A missing device is refused before anything is written.
    workspace = Workspace(Path(settings.out))
    workspace.claim(
        json.dumps([model.manifest.identity, settings.spacing, *map(_fingerprint, sources)])
    )
    with MapBuilder(workspace, model) as builder:
        if len(builder):
            log.info("resuming after %d keyframes", len(builder))
        drives: list[str] = []
        for source in sources:
            if isinstance(source, Map):
                _add_map(builder, source, len(drives))
                drives += source.manifest.drives
            else:
                _add_drive(builder, source, len(drives), settings.spacing)
                drives.append(source.recording.name)
        builder.save(world, drives)
    log.info("scans were encoded on %s", model.scan_graph.device)
    return Map(workspace.out)


def build_from_paths(
    maps: Sequence[Map],
    paths: Sequence[str | Path],
    reading: RecordingSettings,
    model: Model,
    settings: MapSettings,
    odometry: bool = False,
) -> Map:
    """`build`, for recordings that are yet to be opened."""
    require_replaceable(Path(settings.out).expanduser())
    if odometry and (maps or len(paths) > 1):
        raise InputError(
            "--odometry gives each drive a frame of its own, so it maps one drive alone"
        )
    drives = []
    for recording in [open_recording(path, reading) for path in paths]:
        recording.scan_count()  # A missing LiDAR is said first, since all else depends on it.
        poses = estimate_poses(recording, reading.max_pose_gap) if odometry else recording.poses()
        drives.append(Drive(recording, poses))
    return build([*maps, *drives], model, settings)


def shared_world(sources: Sequence[Map | Drive]) -> World:
    """The frame that all sources are in."""
    world = None
    for source in sources:
        own = source.manifest.world if isinstance(source, Map) else source.world
        if world is not None:
            if own != world and any(w.origin.startswith(OWN_ORIGIN) for w in (own, world)):
                raise InputError(
                    "a map made with --odometry has a frame of its own, which no other drive shares"
                )
            world.require_same(
                own, str(source.folder if isinstance(source, Map) else source.recording.path)
            )
        world = world if world and world.origin else own
    if world is None:
        raise InputError("there is nothing to build a map from")
    return world


def _fingerprint(source: Map | Drive) -> str:
    if isinstance(source, Map):
        return source.manifest.scans.name
    recording = source.recording
    named = [
        Path(name) for name in (recording.settings.poses, recording.settings.calibration) if name
    ]
    files = [*named, *recording.files()]
    changed = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return repr(
        (str(recording.path), recording.settings, source.poses.source, hash(tuple(changed)))
    )


def _add_map(builder: MapBuilder, source: Map, first_drive: int) -> None:
    for i in tqdm(range(len(source)), source.folder.name, unit="keyframe", disable=None):
        builder.add_from(source, i, first_drive)


def _add_drive(builder: MapBuilder, drive: Drive, number: int, spacing: float) -> None:
    if builder.places and builder.places[-1]["drive"] > number:
        return
    recording, poses, picker = drive.recording, drive.poses, KeyframePicker(spacing)
    done = max((int(p["scan"]) for p in builder.places if p["drive"] == number), default=-1)
    first = last = None
    any_picked = done >= 0
    scans = tqdm(
        recording.scans(), recording.name, recording.scan_count(), unit="scan", disable=None
    )
    for scan, reading in enumerate(scans):
        first, last = reading.stamp if first is None else first, reading.stamp
        if scan == done and (pose := poses.at(reading.stamp)) is not None:
            picker.took(pose)
        elif scan > done and (picked := picker.pick(reading, poses.at)):
            any_picked = True
            builder.add(pack_scan(place_of(picked[0], reading.stamp, number, scan), picked[1]))
    if not any_picked:
        if picker.skipped["empty"] or first is None or last is None:
            raise InputError(
                f"{recording.path}: every scan is empty, or has no points 1 to 120 m away"
            )
        raise InputError(
            f"{recording.path}: no scan has a pose. Scans are stamped "
            f"{time_range(first, last)} and "
            f"poses {time_range(poses.first, poses.last)}; stamp both by one clock (Ouster: "
            "timestamp_mode TIME_FROM_ROS_TIME), raise --max-pose-gap, or use --odometry"
        )
    for reason, count in picker.skipped.items():
        log.warning(
            "%s: skipped %d of %d scans: %s", recording.name, count, recording.scan_count(), reason
        )
