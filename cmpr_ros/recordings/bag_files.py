"""A bag's files, read as one stream of messages."""

import re
import shlex
import shutil
import struct
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import apsw
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.messages import TRANSFORMS, Message
from cmpr_ros.settings import read_yaml

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PART = re.compile(r"(.*)_(\d+)\.(db3|mcap|bag)(\.zstd)?")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DAMAGE = (
    rosbag1.ReaderError,
    rosbag2.ReaderError,
    apsw.Error,
    zstd.ZstdError,
    EOFError,
    struct.error,
)
RECOVERY = {
    ".db3": "sqlite3 {0} .recover | sqlite3 recovered.db3",
    ".mcap": "mcap recover {0} -o recovered.mcap",
    ".bag": "rosbag reindex {0}",
    ".zstd": "zstd -dc {0} > unpacked, then ros2 bag reindex",
}


@cache
def typestore(ros1: bool = False) -> Typestore:
    """The standard messages, which are all that is ever decoded."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if TRANSFORMS not in store.types:
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS)
        )
    return store


def group_parts(files: list[Path], folder: Path | None) -> list[tuple[Path, list[Path]]]:
    """The bags among some files, each as its path and its parts in order."""
    if folder is None:
        return [(file, [file]) for file in files]
    if (metadata := folder / "metadata.yaml").exists() and metadata.stat().st_size:
        listed = read_yaml(metadata).get("rosbag2_bagfile_information", {})
        parts = [folder / Path(name).name for name in listed.get("relative_file_paths", [])]
        if missing := [part.name for part in parts if not part.exists()]:
            raise InputError(
                f"{folder} lacks {missing[0]}, which metadata.yaml lists; restore it, or run "
                "'ros2 bag reindex' on the folder"
            )
        if parts:
            return [(folder, parts)]
    if len(files) == len(parts := all_parts(files[0])):
        return [(folder, parts)]
    return [(file, [file]) for file in files]


def all_parts(file: Path) -> list[Path]:
    """The files of the split bag that a file belongs to, or that file alone."""
    if own := PART.fullmatch(file.name):
        matches = (PART.fullmatch(other.name) for other in file.parent.iterdir())
        numbered = {int(m[2]): file.with_name(m[0]) for m in matches if m and m[1] == own[1]}
        if 0 in numbered:
            return [numbered[number] for number in sorted(numbered)]
    return [file]


class BagFiles:
    """Open parts. `types` and `counts` go by topic."""

    def __init__(self, parts: list[Path]) -> None:
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._readers = {part: self._open(part) for part in parts}
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for connection in (c for reader in self._readers.values() for c in reader.connections):
            if connection.msgcount:
                is_tf = connection.msgtype == "tf/msg/tfMessage"
                self.types[_absolute(connection.topic)] = (
                    TRANSFORMS if is_tf else connection.msgtype
                )
                self.counts[_absolute(connection.topic)] += connection.msgcount

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Message]]:
        """The decoded messages of some topics, in the order of recording."""
        return ((topic, message) for topic, _, message in self.recorded(topics))

    def recorded(
        self, topics: Collection[str], share: float = 0
    ) -> Iterator[tuple[str, int, Message]]:
        """The same, each with its time of arrival in nanoseconds, as the bag logged it.

        The first `share` of the bag's time is passed over without being read.
        """
        used = [reader for reader in self._readers.values() if reader.message_count]
        first, last = (
            min((r.start_time for r in used), default=0),
            max((r.end_time for r in used), default=0),
        )
        start = first + int(share * (last - first)) if share else None
        for part, reader in self._readers.items():
            if not (wanted := [c for c in reader.connections if _absolute(c.topic) in topics]):
                continue
            store = typestore(ros1 := part.suffix == ".bag")
            decode = store.deserialize_ros1 if ros1 else store.deserialize_cdr
            with _refusing_damage(part):
                for connection, arrival, data in reader.messages(wanted, start):
                    topic = _absolute(connection.topic)
                    if not ros1 and data[:4] == ZSTD_MAGIC:
                        data = zstd.decompress(data)
                    try:
                        yield topic, arrival, decode(data, self.types[topic])
                    except SerdeError as error:
                        raise InputError(f"{part}: a message on {topic} is damaged") from error

    def _open(self, part: Path) -> rosbag1.Reader | rosbag2.Reader:
        path = part
        with _refusing_damage(part):
            if part.suffix == ".zstd":
                path = self._scratch() / f"unpacked{Path(part.stem).suffix}"
                with zstd.open(part) as packed, path.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            elif part.suffix == ".db3":
                _check_database(part)
                if set("?#%") & set(str(part)):  # The reader puts the path into a URI as it is.
                    (path := self._scratch() / "link.db3").symlink_to(part)
            reader = rosbag1.Reader(path) if path.suffix == ".bag" else rosbag2.Reader(path)
            self._stack.enter_context(reader)
            return reader

    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="cmpr_ros_")))


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _check_database(path: Path) -> None:
    """SQLite would open these two without a word, and leave out messages."""
    if (journal := path.with_name(f"{path.name}-wal")).exists() and journal.stat().st_size:
        raise InputError(
            f"{path} is still being recorded or was cut short; recover it with: "
            f"sqlite3 {shlex.quote(str(path))} 'PRAGMA wal_checkpoint(TRUNCATE)'"
        )
    with path.open("rb") as stream:
        page_size, pages = struct.unpack(">16xH10xI", stream.read(32))
    if path.stat().st_size < pages * (65536 if page_size == 1 else page_size):
        raise EOFError("shorter than its header says")


@contextmanager
def _refusing_damage(part: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        command = RECOVERY[part.suffix].format(shlex.quote(str(part)))
        then = ", then 'ros2 bag reindex' on its folder" if part.suffix in (".db3", ".mcap") else ""
        raise InputError(
            f"{part} is cut short, damaged or no bag ({str(error).rstrip('.')}); "
            f"recover it with: {command}{then}"
        ) from error
