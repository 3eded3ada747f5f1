"""Files of checksummed records, which are only ever appended to."""

import os
import struct
import weakref
import zlib
from collections.abc import Sequence
from pathlib import Path

from cmpr_ros.errors import InputError

HEADER = struct.Struct("<II")
"""A record's length and CRC-32."""


def damaged(path: Path) -> InputError:
    """The error for a map file that is not as it was written."""
    return InputError(
        f"{path} is damaged or cut short; restore the map from a copy, or build it again"
    )


class Records:
    """Reads records by number, from any thread. It keeps working if the file is replaced."""

    def __init__(self, path: Path, offsets: Sequence[int], flags: int = os.O_RDONLY) -> None:
        self.path, self.offsets = path, list(offsets)
        self._file = os.open(path, flags, 0o666)
        weakref.finalize(self, os.close, self._file)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, i: int) -> bytes:
        if (payload := self._read(self.offsets[i])) is None:
            raise damaged(self.path)
        return payload

    def _read(self, offset: int) -> bytes | None:
        if len(header := os.pread(self._file, HEADER.size, offset)) < HEADER.size:
            return None
        length, checksum = HEADER.unpack(header)
        if not 0 < length <= os.fstat(self._file).st_size - offset:
            return None
        payload = os.pread(self._file, length, offset + HEADER.size)
        return payload if zlib.crc32(payload) == checksum else None


class Journal(Records):
    """Records being written. Opening one keeps what is whole, and drops a torn end."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, (), os.O_RDWR | os.O_CREAT)
        self._end = 0
        while (payload := self._read(self._end)) is not None:
            self.offsets.append(self._end)
            self._end += HEADER.size + len(payload)
        os.ftruncate(self._file, self._end)

    def append(self, payload: bytes) -> None:
        """Add a record. If this fails, the journal is as it was."""
        record, written = HEADER.pack(len(payload), zlib.crc32(payload)) + payload, 0
        try:
            while written < len(record):
                written += os.pwrite(self._file, record[written:], self._end + written)
        except OSError:
            os.ftruncate(self._file, self._end)
            raise
        self.offsets.append(self._end)
        self._end += len(record)

    def keep(self, count: int) -> None:
        """Drop all but the first records."""
        if count < len(self):
            self._end, self.offsets = self.offsets[count], self.offsets[:count]
            os.ftruncate(self._file, self._end)
