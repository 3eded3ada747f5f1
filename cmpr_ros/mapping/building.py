"""Maps from recordings and from other maps."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.packing import pack_keyframe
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
    checked: bool = False
    """Whether the scans must bear the poses out."""

    @property
    def world(self) -> World:
        """The frame of the poses."""
        return World(self.poses.frame, self.poses.world)


def build(sources: Sequence[Map | Drive], model: Model, settings: MapSettings) -> Map:
    """Make one map of some maps and drives. A build that was interrupted goes on where it was."""
    model.scan_graph  # noqa: B018  A missing device is refused before anything is written.
    workspace = Workspace(Path(settings.out))
    try:
        # Another build may have replaced the map at `out` before this one got the lock.
        sources = [Map(s.folder) if _is_at(s, workspace.out) else s for s in sources]  # type: ignore[union-attr]
        world = shared_world(sources)
        workspace.claim(
            json.dumps([model.manifest.identity, settings.spacing, *map(_fingerprint, sources)])
        )
    except BaseException:
        workspace.close(discard=not workspace.job())
        raise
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
        drives.append(Drive(recording, poses, checked=True))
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


def _is_at(source: Map | Drive, folder: Path) -> bool:
    return isinstance(source, Map) and source.folder.resolve() == folder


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
    recording, picker = drive.recording, KeyframePicker(spacing, drive.checked)
    done = max((int(p["scan"]) for p in builder.places if p["drive"] == number), default=-1)
    for keyframe in picker.of_drive(recording, drive.poses, done):
        builder.add(pack_keyframe(keyframe, number))
    for remark in picker.remarks(recording.scan_count()):
        log.warning("%s: %s", recording.name, remark)
