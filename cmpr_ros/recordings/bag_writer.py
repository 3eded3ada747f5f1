"""Writing a standard ROS 2 bag."""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rosbags import interfaces, rosbag2

from cmpr_ros.errors import InputError
from cmpr_ros.file_names import AWKWARD, plainly_named
from cmpr_ros.output import Kind, staged
from cmpr_ros.recordings.bag_files import METADATA, BagFiles, listed_parts, typestore
from cmpr_ros.recordings.messages import frame_of
from cmpr_ros.recordings.outgoing import LIDAR_FRAME, Outgoing, camera_frame
from cmpr_ros.recordings.recording import SIMULATION_TOPIC

BARE = (".db3", ".mcap")
TOPICS = re.compile(
    rf"/(camera_\d+/)?(image|camera_info|depth)|/points|/tf|/tf_static|{SIMULATION_TOPIC}"
)
FOREVER = interfaces.QosTime(9223372036, 854775807)
LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    FOREVER,
    FOREVER,
    interfaces.QosLiveliness.AUTOMATIC,
    FOREVER,
    False,
)


def _written_topics(path: Path) -> set[str]:
    """The topics of a bag that `write_bag` made of `outgoing`'s messages. Any other has none."""
    if path.is_dir():
        parts = listed_parts(path)
        whole = len(parts) == 1 and {*path.iterdir()} == {*parts, path / METADATA}
    else:
        parts, whole = [path], path not in listed_parts(path.parent)
    if not whole or parts[0].suffix not in BARE:
        return set()
    bag = BagFiles(parts)
    if not all([*map(TOPICS.fullmatch, bag.types), *(w[:7] == "rosbags" for w in bag.writers())]):
        return set()
    frames = {t: camera_frame(t[1:].removesuffix("image")) for t in bag.types if "/image" in t}
    frames["/points"] = LIDAR_FRAME
    sensors = bag.types.keys() & frames.keys()
    named = all(frame_of(next(bag.messages({topic}))[1]) == frames[topic] for topic in sensors)
    return set(bag.types) if sensors and named else set()


def _is_converted(path: Path) -> bool:
    return bool(topics := _written_topics(path)) and SIMULATION_TOPIC not in topics


ANY_BAG = Kind(
    "a bag of make_bag or simulate",
    lambda path: bool(_written_topics(path)),
    shape="bag",
    suffixes=r"(?!\.bag$).*",
    advice="it is a ROS 1 bag's, so write .db3, .mcap or a folder",
)
CONVERTED_BAG = replace(ANY_BAG, name="a bag of make_bag", is_ours=_is_converted)
SIMULATED_BAG = replace(
    ANY_BAG,
    name="a bag of simulate",
    is_ours=lambda path: SIMULATION_TOPIC in _written_topics(path),
)


def write_bag(path: Path, messages: Iterable[Outgoing]) -> None:
    """Write a bare .db3 or .mcap file, or else a bag folder. It appears only when it is whole."""
    plugin = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    # A folder's file is named after it, and other readers trip over the same names as the writer.
    name = "bag" if path.suffix or AWKWARD.search(path.name) else path.name
    with staged(path, ANY_BAG) as part, plainly_named(part.parent) as scratch:
        folder = scratch / "writing" / name
        try:
            # Version 8 is the newest that Humble reads.
            with rosbag2.Writer(folder, version=8, storage_plugin=plugin) as writer:
                _write_messages(writer, messages)
        except sqlite3.Error as error:
            raise InputError(f"cannot write {path}: {error}") from error
        (folder / f"{name}{path.suffix}" if path.suffix in BARE else folder).rename(part)


def _write_messages(writer: rosbag2.Writer, messages: Iterable[Outgoing]) -> None:
    connections = {}
    for each in messages:
        if each.topic not in connections:
            connections[each.topic] = writer.add_connection(
                "/" + each.topic.lstrip("/"),
                each.message.__msgtype__,
                typestore=typestore(),
                offered_qos_profiles=[LATCHED] if "tf_static" in each.topic else [],
            )
        writer.write(connections[each.topic], each.stamp, each.serialized())
