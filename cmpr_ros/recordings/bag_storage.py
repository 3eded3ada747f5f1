"""The three formats of a bag's file, each as channels of undecoded messages.

Only standard messages are ever decoded, so the definitions that a file carries are never read:
they may be missing, or in any encoding.
"""

import shlex
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import apsw
from mcap import records
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.unpacking import require_in_memory

Row = tuple[int, int, bytes]
"""A message's channel, its time of arrival in nanoseconds, and its bytes."""


@dataclass(frozen=True)
class Channel:
    """A topic, as the file names it."""

    topic: str
    type: str
    encoding: str
    """'cdr' for ROS 2 and 'ros1' for ROS 1."""
    count: int


class Storage(Protocol):
    """An open file."""

    channels: dict[int, Channel]

    def rows(self, channels: Collection[int], start: int | None) -> Iterator[Row]:
        """The messages of some channels, in the order of recording, from a time if given."""

    def span(self) -> tuple[int, int]:
        """The first and the last time of arrival, in a file that has messages."""

    def writer(self) -> str:
        """What the file says that it was written by."""


class Database:
    """A .db3 file of any ROS 2 release. It closes with its last cursor."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        _require_whole(path)
        uri = f"{path.absolute().as_uri()}?immutable=1"
        self._database = database = apsw.Connection(
            uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        )
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
        self.channels = {
            number: Channel(topic, kind, encoding, counts.get(number, 0))
            for number, topic, kind, encoding in topics
        }

    def rows(self, channels: Collection[int], start: int | None) -> Iterator[Row]:
        return self._database.execute(
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join('?' * len(channels))}) "
            f"{'' if start is None else f'AND timestamp >= {start:d}'} ORDER BY timestamp",
            list(channels),
        )

    def span(self) -> tuple[int, int]:
        first, last = (
            self._database.execute(f"SELECT {end}(timestamp) FROM messages").get
            for end in ("min", "max")
        )
        return first, last

    def writer(self) -> str:
        if not self._database.execute("PRAGMA table_info(schema)").fetchall():
            return ""
        return "".join(name for (name,) in self._database.execute("SELECT ros_distro FROM schema"))


class Mcap:
    """An .mcap file of any profile, with or without its index."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._reader = SeekingReader(stack.enter_context(path.open("rb")), validate_crcs=True)
        summary = self._reader.get_summary()
        chunks = summary.chunk_indexes if summary else []
        for chunk in chunks:
            if chunk.compression:
                require_in_memory(chunk.uncompressed_size, path)
        schemas, channels = (summary.schemas, summary.channels) if summary else ({}, {})
        counts = summary.statistics.channel_message_counts if summary and summary.statistics else {}
        self._indexed = bool(chunks and schemas and channels)
        if not (schemas and channels and counts):  # Each is optional in a summary.
            schemas, channels, counts = self._survey()
        self.channels = {
            number: Channel(
                channel.topic,
                schemas[channel.schema_id].name if channel.schema_id in schemas else "",
                channel.message_encoding,
                counts.get(number, 0),
            )
            for number, channel in channels.items()
        }

    def rows(self, channels: Collection[int], start: int | None) -> Iterator[Row]:
        topics = {self.channels[number].topic for number in channels}
        with self._path.open("rb") as stream:
            # Without an index, sorting by time would hold the whole file in memory.
            reader = self._reader if self._indexed else NonSeekingReader(stream, validate_crcs=True)
            found = reader.iter_messages(topics, starting_at=start, log_time_order=self._indexed)
            for _, channel, message in found:
                if channel.id in channels:
                    yield channel.id, message.log_time, message.data

    def span(self) -> tuple[int, int]:
        if (summary := self._reader.get_summary()) and (known := summary.statistics):
            return known.message_start_time, known.message_end_time
        return self._surveyed_span

    @cached_property
    def _surveyed_span(self) -> tuple[int, int]:
        arrivals = [arrival for _, arrival, _ in self.rows(self.channels, None)]
        return min(arrivals), max(arrivals)

    def writer(self) -> str:
        return self._reader.get_header().library

    def _survey(
        self,
    ) -> tuple[dict[int, records.Schema], dict[int, records.Channel], dict[int, int]]:
        """What a summary would have said, from reading the whole file."""
        schemas, channels, counts = {}, {}, Counter[int]()
        with self._path.open("rb") as stream:
            for outer in StreamReader(stream, emit_chunks=True).records:
                inner = [outer]
                if isinstance(outer, records.Chunk):
                    require_in_memory(outer.uncompressed_size, self._path)
                    inner = breakup_chunk(outer)
                for record in inner:
                    if isinstance(record, records.Message):
                        counts[record.channel_id] += 1
                    elif isinstance(record, records.Channel):
                        channels[record.id] = record
                    elif isinstance(record, records.Schema):
                        schemas[record.id] = record
        return schemas, channels, counts


class Ros1Bag:
    """A .bag file."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._reader = stack.enter_context(rosbag1.Reader(path))
        self.channels = {
            each.id: Channel(each.topic, each.msgtype, "ros1", each.msgcount)
            for each in self._reader.connections
        }

    def rows(self, channels: Collection[int], start: int | None) -> Iterator[Row]:
        wanted = [each for each in self._reader.connections if each.id in channels]
        found = self._reader.messages(wanted, start)
        return ((each.id, arrival, data) for each, arrival, data in found)

    def span(self) -> tuple[int, int]:
        return self._reader.start_time, self._reader.end_time - 1

    def writer(self) -> str:
        return ""


FORMATS: dict[str, Callable[[Path, ExitStack], Storage]] = {
    ".db3": Database,
    ".mcap": Mcap,
    ".bag": Ros1Bag,
}


def _require_whole(path: Path) -> None:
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
