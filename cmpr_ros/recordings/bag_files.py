"""A bag's files, read as one stream of messages."""

import errno
import os
import re
import shlex
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import yaml
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.bag_storage import FORMATS, Channel, Storage
from cmpr_ros.recordings.messages import TRANSFORMS, Message
from cmpr_ros.recordings.unpacking import ZSTD_MAGIC, unpack_file, unpack_message

METADATA = "metadata.yaml"
PART = re.compile(r"(.*)_(\d+)\.(db3|mcap|bag)(\.zstd)?")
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
    if parts := listed_parts(folder):
        if missing := [part.name for part in parts if not part.exists()]:
            raise InputError(
                f"{folder} lacks {missing[0]}, which {METADATA} lists; restore it, or run "
                "'ros2 bag reindex' on the folder"
            )
        return [(folder, parts)]
    if len(files) == len(parts := all_parts(files[0])):
        return [(folder, parts)]
    return [(file, [file]) for file in files]


def listed_parts(folder: Path) -> list[Path]:
    """The files that a folder's metadata names, if it has any."""
    if not (metadata := folder / METADATA).is_file():
        return []
    # The recorder copies a name's bytes, also where they are not UTF-8.
    present = {os.fsencode(file.name).decode(errors="replace"): file for file in folder.iterdir()}
    try:
        content = yaml.safe_load(metadata.read_bytes().decode(errors="replace")) or {}
        listed = content.get("rosbag2_bagfile_information", {}).get("relative_file_paths", [])
        return [present.get(name := Path(each).name, folder / name) for each in listed]
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{metadata} is damaged; run 'ros2 bag reindex' on its folder") from error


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
        with ExitStack() as stack:
            self._storages = {part: _open(part, stack) for part in parts}
            weakref.finalize(self, stack.pop_all().close)
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for channel in (
            c for storage in self._storages.values() for c in storage.channels.values()
        ):
            if channel.count:
                self.types[_topic(channel)] = _type(channel)
                self.counts[_topic(channel)] += channel.count

    def writers(self) -> set[str]:
        """What the parts say that they were written by."""
        return {storage.writer() for storage in self._storages.values()}

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Message]]:
        """The decoded messages of some topics, in the order of recording."""
        return ((topic, message) for topic, _, message in self.recorded(topics))

    def recorded(
        self, topics: Collection[str], share: float = 0
    ) -> Iterator[tuple[str, int, Message]]:
        """The same, each with its time of arrival in nanoseconds, as the bag logged it.

        The first `share` of the bag's time is passed over without being read.
        """
        start = self._time_at(share) if share else None
        for part, storage in self._storages.items():
            wanted = {
                number: (_topic(channel), channel.encoding == "ros1")
                for number, channel in storage.channels.items()
                if channel.count and _topic(channel) in topics
            }
            with _refusing_damage(part):
                for number, arrival, data in storage.rows(wanted, start) if wanted else ():
                    topic, ros1 = wanted[number]
                    store = typestore(ros1)
                    if not ros1 and data[:4] == ZSTD_MAGIC:
                        data = unpack_message(data, part)
                    decode = store.deserialize_ros1 if ros1 else store.deserialize_cdr
                    try:
                        yield topic, arrival, decode(data, self.types[topic])
                    except SerdeError as error:
                        raise InputError(f"{part}: a message on {topic} is damaged") from error

    def _time_at(self, share: float) -> int:
        ends: list[int] = []
        for part, storage in self._storages.items():
            if any(channel.count for channel in storage.channels.values()):
                with _refusing_damage(part):
                    ends += storage.span()
        first, last = min(ends, default=0), max(ends, default=0)
        return first + int(share * (last - first))


def _open(part: Path, stack: ExitStack) -> Storage:
    packed = part.suffix == ".zstd"
    if (suffix := Path(part.stem).suffix if packed else part.suffix) not in FORMATS:
        raise InputError(f"{part} does not say what it holds; name it .db3.zstd or .mcap.zstd")
    path = part
    if packed:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="cmpr_ros_"))
        path = Path(scratch, part.stem)
    with _refusing_damage(part):
        if packed:
            unpack_file(part, path)
        return FORMATS[suffix](path, stack)


def _topic(channel: Channel) -> str:
    return "/" + channel.topic.lstrip("/")


def _type(channel: Channel) -> str:
    """By its name in ROS 2. What cannot be decoded gets a name that nothing looks for."""
    name = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", channel.type)
    if channel.encoding not in ("cdr", "ros1", ""):
        return f"{name} as {channel.encoding}"
    return TRANSFORMS if name == "tf/msg/tfMessage" else name


@contextmanager
def _refusing_damage(part: Path) -> Iterator[None]:
    """Each parser and decompressor fails in its own ways on bytes that it does not expect."""
    try:
        yield
    except Exception as error:
        of_system = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if of_system or isinstance(error, InputError):  # EINVAL is a seek to a wrong offset.
            raise
        command = RECOVERY[part.suffix].format(shlex.quote(str(part)))
        then = ", then 'ros2 bag reindex' on its folder" if part.suffix in (".db3", ".mcap") else ""
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"{part} is cut short, damaged or no bag ({cause}); recover it with: {command}{then}"
        ) from error
