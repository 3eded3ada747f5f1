"""The papers' evaluation: every frame's forward view, plain retrieval, and no tracking."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import view_descriptors
from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.metrics import RADII, RANKS, Table, retrieval_tables
from cmpr_ros.evaluation.queries import OWN_SECONDS
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.mapping.building import Drive, build
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.recordings.discovery import find_recordings, open_recording, with_pose_folder
from cmpr_ros.recordings.recording import Recording, RecordingSettings
from cmpr_ros.settings import Checked, setting
from cmpr_ros.views.image_view import ImageViewer

FORWARD = math.radians(12)
"""A map's views within this angle of straight ahead count as the forward view."""


@dataclass(frozen=True)
class ProtocolConfig(Checked):
    """A test split."""

    drives: tuple[str, ...] = setting(
        (), "drives, by part of the name; empty for all under --dataset"
    )
    radius: int = setting(10, "metres within which a match is right: 2, 5 or 10")
    across: bool = setting(False, "also match each drive's images with every other drive's scans")
    trained_on: str = setting("", "a drive whose first frames were used in training")
    trained_frames: int = setting(0, "how many; they are no queries", above=-1)
    pose_folder: str = setting("", "folder of DRIVE.txt pose files that replace the dataset's")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius not in RADII:
            raise InputError(f"radius is {self.radius}; use one of {RADII}")


@dataclass(frozen=True)
class Side:
    """One sensor's frames of one drive."""

    descriptors: Array
    """(frames, alternatives, D)."""
    positions: Array
    stamps: Array
    is_query: Array


@dataclass(frozen=True)
class EncodedDrive:
    """Both sensors of a drive."""

    name: str
    world: World
    images: Side
    scans: Side


@dataclass(frozen=True)
class Row:
    """The recall of one drive's queries in one drive's database."""

    direction: str
    query_drive: str
    database_drive: str
    queries: int
    recall: Table
    chance: Table


def encode_drives(
    paths: Sequence[Path], config: ProtocolConfig, model: Model
) -> list[EncodedDrive]:
    """The descriptors of a split's drives."""
    found = [recording for path in paths for recording in find_recordings(path)]
    chosen = [
        r for r in found if not config.drives or any(part in r.name for part in config.drives)
    ]
    if missing := [part for part in config.drives if not any(part in r.name for r in chosen)]:
        raise InputError(f"the protocol needs {', '.join(missing)}, which the dataset lacks")
    if model.manifest.method != "default":
        model = type(model)(model.folder, replace(model.manifest, headings=1), model.settings)
    settings = [with_pose_folder(RecordingSettings(), r, config.pose_folder) for r in chosen]
    return [
        _encode(open_recording(r.path, own), config, model)
        for r, own in zip(chosen, settings, strict=True)
    ]


def _encode(recording: Recording, config: ProtocolConfig, model: Model) -> EncodedDrive:
    drive, viewer = Drive(recording, recording.poses()), ImageViewer(model.manifest.camera)
    trained = (
        config.trained_frames if config.trained_on and config.trained_on in recording.name else 0
    )
    forward = np.cos(model.view_yaws) > math.cos(FORWARD)
    with tempfile.TemporaryDirectory(prefix="cmpr_ros_") as scratch:
        stored = build([drive], model, MapSettings(str(Path(scratch, "map")), spacing=0))
        summaries = (stored.code(i).summary[None] for i in range(len(stored)))
        views = np.stack(
            [view_descriptors(summary, model.manifest.span)[forward] for summary in summaries]
        )
    scans = Side(views, stored.positions, stored.places["stamp"], stored.places["scan"] >= trained)
    rows = []
    camera = max(recording.cameras(), key=partial(_ahead, recording))
    for number, reading in enumerate(tqdm(recording.images_of(camera), "images", disable=None)):
        if (pose := drive.poses.at(reading.stamp)) is not None:
            descriptors = model.encode_image(viewer(reading.load())).descriptors
            rows.append((descriptors, pose[:3, 3], reading.stamp, number >= trained))
    if not rows:
        raise InputError(f"{recording.path}: no image has a pose")
    return EncodedDrive(
        recording.name, drive.world, Side(*map(np.array, zip(*rows, strict=True))), scans
    )


def _ahead(recording: Recording, camera: str) -> float:
    """The cosine between a camera's axis and the robot's."""
    mount = next(recording.images_of(camera)).load().camera.base_from_camera
    return 1.0 if mount is None else float(mount[0, 2])


def compare(drives: Sequence[EncodedDrive], across: bool) -> Iterator[Row]:
    """Both directions, within each drive and, with `across`, between all of them."""
    for query in drives:
        for database in drives if across else [query]:
            query.world.require_same(database.world, database.name)
            sides = {
                "image to LiDAR": (query.images, database.scans),
                "LiDAR to image": (query.scans, database.images),
            }
            for direction, (asking, answering) in sides.items():
                if count := int(asking.is_query.sum()):
                    tables = retrieval(asking, answering, one_drive=query is database)
                    yield Row(direction, query.name, database.name, count, *tables)


def retrieval(queries: Side, database: Side, one_drive: bool) -> tuple[Table, Table]:
    """Recall and chance by exact search. Within one drive, a query's own frame is left out."""
    errors, right, choices = [], [], []
    flat = database.descriptors.reshape(-1, database.descriptors.shape[2])
    numbers = np.flatnonzero(queries.is_query)
    for chunk in np.array_split(numbers, math.ceil(len(numbers) / 256)):
        scores = np.tensordot(queries.descriptors[chunk], flat.T, 1).max(axis=1)
        scores = scores.reshape(len(chunk), len(database.stamps), -1).max(axis=2)
        distances = np.linalg.norm(queries.positions[chunk, None] - database.positions, axis=2)
        own = one_drive & (
            np.abs(queries.stamps[chunk, None] - database.stamps) <= OWN_SECONDS * SECOND
        )
        scores[own], distances[own] = -np.inf, np.inf
        errors.append(np.take_along_axis(distances, np.argsort(-scores)[:, : max(RANKS)], axis=1))
        right.append((distances[..., None] <= RADII).sum(axis=1))
        choices.append((~own).sum(axis=1))
    return retrieval_tables(*map(np.concatenate, (errors, right, choices)))


def table(rows: Sequence[Row], config: ProtocolConfig) -> list[str]:
    """Each drive's recall, then the drive-by-drive matrix where there is one."""
    radius = f"{config.radius}m"
    lines = [
        f"Every frame's forward view, own frame excluded, right within {config.radius} m in 3D"
    ]
    for direction in dict.fromkeys(row.direction for row in rows):
        own = [row for row in rows if row.direction == direction]
        groups = {row.query_drive: [row] for row in own if row.query_drive == row.database_drive}
        names = list(groups)
        groups["mean within drives"] = [group[0] for group in groups.values()]
        groups["mean across drives"] = [row for row in own if row.query_drive != row.database_drive]
        lines += [
            "",
            f"{direction + ', recall (chance)':<44}" + "".join(f"{f'R@{k}':>16}" for k in RANKS),
        ]
        for name, group in groups.items():
            cells = [
                np.mean(
                    [(r.recall[radius][f"R@{k}"], r.chance[radius][f"R@{k}"]) for r in group], 0
                )
                for k in RANKS
                if group
            ]
            lines += (
                [f"{name[-44:]:<44}" + "".join(f"   {a:.3f} ({b:.3f})" for a, b in cells)]
                if group
                else []
            )
        if config.across:
            lines.append(
                "R@1 by query drive (rows) and database drive (columns, in the same order)"
            )
            for name in names:
                values = [row.recall[radius]["R@1"] for row in own if row.query_drive == name]
                lines.append(f"{name[-44:]:<44}" + "".join(f"{value:7.3f}" for value in values))
    return lines
