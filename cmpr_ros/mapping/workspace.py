"""Where a map is put together, and how it then takes the place of the old one in a single step."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from cmpr_ros.errors import InputError
from cmpr_ros.mapping.manifest import MANIFEST, MapManifest, StoredFile, checksum, manifest_bytes
from cmpr_ros.output import Kind, Output, require_safe

OWN_FILE = re.compile(
    r"(scans|codes|table|index)-[0-9a-f]{8}-[0-9a-f]+\.(bin|npy|faiss)(\.part)?|map\.json\.part"
)


def _holds_a_map(folder: Path) -> bool:
    own = {path.name: bool(OWN_FILE.fullmatch(path.name)) for path in folder.iterdir()}
    return all(own.values()) or (any(own.values()) and MANIFEST in own)


MAP = Kind("a map", _holds_a_map, shape="folder")
WORK = Kind("a folder", lambda _: True, shape="folder")


def require_replaceable(out: Path) -> None:
    """Refuse a path that holds anything but a map, whole or damaged, or that cannot be built at."""
    require_safe([Output("--out", out, MAP)])
    require_safe([Output("the map's parent folder", out.resolve().parent, WORK)])


class Workspace:
    """A locked, hidden folder beside the map. It outlives a crash, so that the build can resume."""

    def __init__(self, out: Path, purpose: str = "partial") -> None:
        self.out = out = out.expanduser().resolve()
        require_replaceable(out)
        self.folder = out.with_name(f".{out.name}.{purpose}")
        self.folder.mkdir(parents=True, exist_ok=True)
        busy = InputError(f"another process is building {out}; wait, or choose another --out")
        try:
            with ExitStack() as on_failure:
                self._lock = os.open(self.folder, os.O_RDONLY)
                on_failure.callback(os.close, self._lock)
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A build that ended just now has removed the folder that this one opened.
                if not os.path.samestat(os.fstat(self._lock), self.folder.stat()):
                    raise busy
                on_failure.pop_all()
        except (BlockingIOError, FileNotFoundError) as error:
            raise busy from error
        self._replaces = _manifest(out) if purpose == "partial" else None

    def job(self) -> str:
        """What the files here were made for, or nothing."""
        note = self.folder / "job"
        return note.read_text() if note.exists() else ""

    def claim(self, job: str) -> None:
        """Keep what is here if it was made for the same job, and clear it otherwise."""
        # A file with a second link is part of a map by now, and must never be written again.
        published = any(path.stat().st_nlink > 1 for path in self.folder.iterdir())
        if published or self.job() != job:
            (self.folder / "job").unlink(missing_ok=True)
            for path in self.folder.iterdir():
                path.unlink()
            self.note(job)

    def note(self, job: str) -> None:
        """Say what the files here are for."""
        (part := self.folder / "job.part").write_text(job)
        _settle(part)

    def publish(
        self,
        out: Path,
        files: list[Path],
        describe: Callable[[list[StoredFile]], MapManifest],
        share: bool,
    ) -> None:
        """Add the files to a map's folder, switch its manifest, and remove the old files.

        With `share`, the files will not change again, so they are linked instead of copied.
        """
        require_replaceable(out)
        out.mkdir(parents=True, exist_ok=True)
        folder = os.open(out, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        keep, stored = {path.name for path in out.iterdir()}, []
        try:
            if self._replaces not in (None, _manifest(out)):
                raise InputError(f"{out} was saved by another process meanwhile; run this again")
            for path in files:
                size, crc = path.stat().st_size, checksum(path)
                stored.append(StoredFile(f"{path.stem}-{crc:08x}-{size:x}{path.suffix}", size, crc))
                (part := out / f"{stored[-1].name}.part").unlink(missing_ok=True)
                if share:
                    with suppress(OSError):  # Another file system, or one without links.
                        os.link(path, part)
                if not part.exists():
                    shutil.copyfile(path, part)
                _settle(part)
            (part := out / f"{MANIFEST}.part").write_bytes(manifest_bytes(describe(stored)))
            os.fsync(folder)
            _sync(part)
            old, keep = keep, keep | {file.name for file in stored}
            part.replace(out / MANIFEST)
            os.fsync(folder)
            keep -= old - {file.name for file in stored}
        finally:
            for path in out.iterdir():
                if OWN_FILE.fullmatch(path.name) and path.name not in keep:
                    path.unlink()
            os.close(folder)

    def close(self, discard: bool) -> None:
        """Unlock the folder, and remove it unless it is needed to resume."""
        if discard:
            shutil.rmtree(self.folder)
        os.close(self._lock)


def _manifest(folder: Path) -> bytes:
    return (folder / MANIFEST).read_bytes() if (folder / MANIFEST).exists() else b""


def _sync(path: Path) -> None:
    with path.open("rb") as stream:
        os.fsync(stream.fileno())


def _settle(part: Path) -> None:
    _sync(part)
    part.replace(part.with_suffix(""))
