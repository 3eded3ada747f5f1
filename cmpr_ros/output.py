"""Writing result files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of an earlier one only once it is whole."""
    if path.exists() and not path.is_file():  # A pipe or a terminal.
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with part.open("w", encoding="utf-8", errors="replace") as stream:
            yield stream
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
