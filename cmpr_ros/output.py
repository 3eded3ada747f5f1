"""The rule for every output: it replaces only its own kind, and never an input."""

import errno
import itertools
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from cmpr_ros.errors import InputError

log = logging.getLogger(__name__)
STAGING = ".cmpr_ros."
"""The start of the name of a folder in which an output is put together."""


@dataclass(frozen=True)
class Kind:
    """What one output looks like. Its tests may fail in any way on what is something else."""

    name: str
    """Completes the sentence 'It is not ...'."""
    is_ours: Callable[[Path], bool]
    may_be_ours: Callable[[Path], bool] = lambda _: False
    """It was written without a mark, so another program's can look the same. A copy is kept."""
    shape: str = "text"
    """'text' can go to a pipe, 'bag' cannot, and 'folder' is written into, beside other files."""
    suffixes: str = ".*"
    """The pattern of the endings that its name may have, with the `advice` for any other."""
    advice: str = ""

    def matches(self, path: Path) -> bool:
        """Whether this is certainly what lies at a path."""
        return _passes(self.is_ours, path)


@dataclass(frozen=True)
class Output:
    """Where an option sends a result. No path means that it was not given."""

    option: str
    path: Path | None
    kind: Kind


def require_safe(outputs: Iterable[Output], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, outputs that would destroy something or could not be written."""
    inputs = [path for path in inputs if path.exists()]
    taken: list[tuple[str, Path, Kind]] = []
    for output in outputs:
        if (path := output.path) is None:
            continue
        label, kind = f"{output.option} {path}".strip(), output.kind
        if problem := _input_problem(path, kind, inputs):
            raise InputError(f"{label} {problem}; choose another name")
        if kind.shape == "text" and _is_stream(path):
            continue
        for other, other_path, other_kind in taken:
            if _covers(path, kind, other_path) or _covers(other_path, other_kind, path):
                raise InputError(f"{label} would overwrite {other}; give each a name of its own")
        taken.append((label, path, kind))
        _require_own(label, path, kind)
        if not re.fullmatch(kind.suffixes, path.suffix.lower()):
            raise InputError(f"{label} may not have that name; {kind.advice}")
        _require_writable(label, _real(path), kind)


@contextmanager
def replacing(path: Path, kind: Kind, binary: bool = False) -> Iterator[IO[Any]]:
    """A file to write, which takes the place of an earlier one only once it is whole."""
    how: dict[str, Any] = {} if binary else {"encoding": "utf-8", "errors": "backslashreplace"}
    mode = "wb" if binary else "w"
    if _is_stream(path):
        sys.stdout.flush()
        shared = _standard_stream(path)  # Opened anew, a redirected one would lose what it holds.
        with os.fdopen(os.dup(shared), mode, **how) if shared else path.open(mode, **how) as stream:
            yield stream
    else:
        with staged(path, kind) as part, part.open(mode, **how) as stream:
            yield stream


@contextmanager
def staged(path: Path, kind: Kind) -> Iterator[Path]:
    """A free path to make a file or a folder at, which then takes the place of `path`."""
    require_safe([Output("", path, kind)])
    (target := _real(path)).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=STAGING) as scratch:
        try:
            yield (part := Path(scratch, "new"))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise InputError(f"the disk is too full for {path}; choose another place") from error
        _require_own(str(path), target, kind)  # Something may have been put there since.
        if not _is_vacant(target) and not kind.matches(target):
            _keep_copy(target)
        if target.exists() and (target.is_dir() or part.is_dir()):
            target.rename(Path(scratch, "old"))
        part.replace(target)


def _input_problem(path: Path, kind: Kind, inputs: list[Path]) -> str:
    for each in inputs:
        if _covers(path, kind, each) and not each.is_char_device():
            return f"would overwrite the input {each}"
        # A result may be kept in a map's or a dataset's folder. All else there is the input.
        filled = path.is_file() and not (_is_vacant(path) or _is_stream(path))
        if filled and _is_inside(path, each) and not kind.matches(path):
            return f"is part of the input {each}"
    return ""


def _require_own(label: str, path: Path, kind: Kind) -> None:
    fits = kind.shape == "bag" or path.is_dir() == (kind.shape == "folder")
    if path.exists() and not (
        fits and (_is_vacant(path) or kind.matches(path) or _passes(kind.may_be_ours, path))
    ):
        raise InputError(
            f"{label} exists and is not {kind.name}; choose another name, or move it away"
        )


def _require_writable(label: str, path: Path, kind: Kind) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # A loop of links, or a name that is too long.
    first = path if kind.shape == "folder" else path.parent
    folder = next(each for each in (first, *first.parents) if each.exists())
    if not folder.is_dir():
        raise InputError(f"{label} cannot be written: {folder} is a file; choose another place")
    for each in (folder, path):
        if each.exists() and not os.access(each, os.W_OK):
            raise InputError(
                f"{label} cannot be written: {each} is read-only; choose another place"
            )


def _keep_copy(path: Path) -> None:
    names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    shutil.copy2(path, copy := next(name for name in names if not os.path.lexists(name)))
    log.warning("%s may be another program's, so it is kept as %s", path, copy.name)


def _passes(test: Callable[[Path], bool], path: Path) -> bool:
    try:
        return (path.is_file() or path.is_dir()) and test(path)
    except Exception:  # What cannot be read as ours is not ours.
        return False


def _is_vacant(path: Path) -> bool:
    if path.is_dir():
        return all(each.name.startswith(STAGING) for each in path.iterdir())
    return not path.exists() or (path.is_file() and not path.stat().st_size)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or bool(_standard_stream(path))


def _standard_stream(path: Path) -> int:
    """1 or 2 if this process's standard output or error goes to a path, and otherwise 0."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return 0


def _covers(path: Path, kind: Kind, other: Path) -> bool:
    """Whether writing an output would replace another path."""
    return _is_same(path, other) or (kind.shape != "folder" and _is_inside(other, path))


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else _real(a) == _real(b)


def _is_inside(path: Path, folder: Path) -> bool:
    """By its name, or by where its links lead."""
    parents = {*_real(path).parents, *_real(path.parent / "_").parents}
    return any(_is_same(parent, folder) for parent in parents)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
