"""File names that are not plain text: Latin-1 bytes, or the signs of a URI."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

AWKWARD = re.compile("[?#%\ud800-\udfff]")
"""Python holds a byte that is not UTF-8 as a lone surrogate."""


@contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """The same file or folder, for a library that takes only UTF-8 or puts the path into a URI."""
    if not AWKWARD.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="cmpr_ros_") as scratch:
        (link := Path(scratch, "link")).symlink_to(path.absolute())
        yield link


def printable(text: object) -> str:
    """Text that may hold a file name, for a ROS message or log, which must be UTF-8."""
    return str(text).encode(errors="backslashreplace").decode()
