"""Unpacking zstd, within limits."""

import shutil
import sys
from pathlib import Path

from cmpr_ros.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
LONGEST_HEADER = 18
MAX_MESSAGE = 10**9
"""Bytes of one unpacked message, or of one chunk of them."""
SMALL_FILE, MAX_RATIO = 100 * 10**6, 100
"""A file may unpack to this many bytes, or this many times its size. KITTI's data gives 1.5."""
KEPT_FREE = 100 * 10**6
"""Bytes that unpacking leaves on the disk."""


def unpack_file(packed: Path, unpacked: Path) -> None:
    """Refuses at once where the header gives the size, and otherwise on reaching a limit."""
    size = packed.stat().st_size
    limit = max(SMALL_FILE, MAX_RATIO * size)
    room = max(shutil.disk_usage(unpacked.parent).free - KEPT_FREE, 0)

    def require_fits(needed: int) -> None:
        if needed > limit:
            raise InputError(
                f"{packed} unpacks to over {SMALL_FILE / 1e6:g} MB and {MAX_RATIO} times its "
                "size, which is the limit; if you trust it, unpack it with 'zstd -d'"
            )
        if needed > room:
            raise InputError(
                f"{packed} unpacks to more than the {room / 1e9:.2f} GB to spare in "
                f"{unpacked.parent.parent}; set TMPDIR to a folder on a larger disk"
            )

    with packed.open("rb") as stream:
        require_fits(_declared_size(stream.read(LONGEST_HEADER)) or size)
    with zstd.open(packed) as source, unpacked.open("wb") as target:
        while block := source.read(1 << 20):
            require_fits(target.tell() + len(block))
            target.write(block)


def unpack_message(data: bytes, bag: Path) -> bytes:
    """A message of a bag that was recorded with `--compression-mode message`."""
    require_in_memory(_declared_size(data), bag)
    unpacker = zstd.ZstdDecompressor()
    message = unpacker.decompress(data, MAX_MESSAGE + 1)
    require_in_memory(len(message), bag)
    if not unpacker.eof:
        raise EOFError("a packed message ends early")
    return message


def require_in_memory(size: int, bag: Path) -> None:
    """Refuse a message or a chunk that is too large to unpack."""
    if size > MAX_MESSAGE:
        raise InputError(
            f"{bag} has a message or chunk that unpacks to over {MAX_MESSAGE / 1e9:g} GB, which is "
            "the limit; if you trust it, write it without compression with 'ros2 bag convert'"
        )


def _declared_size(start: bytes) -> int:
    return zstd.get_frame_info(start).decompressed_size or 0
