"""map.json: what a map is, and which files make it up. Replacing it switches the whole map."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

from cmpr_ros.errors import InputError
from cmpr_ros.mapping.records import damaged
from cmpr_ros.settings import from_mapping

FORMAT = 1
MANIFEST = "map.json"
KIND = "cmpr_ros map"


@dataclass(frozen=True)
class StoredFile:
    """A file of the map, which never changes under its name."""

    name: str
    size: int
    crc32: int


@dataclass(frozen=True)
class World:
    """The frame of a map's coordinates."""

    frame: str = "map"
    origin: str = ""
    """Names the origin, where a dataset says what it is."""

    def require_same(self, other: "World", name: str) -> None:
        """Refuse coordinates that are known to lie in another frame."""
        if other.frame != self.frame:
            raise InputError(
                f"{name} is in frame '{other.frame}' but the map is in '{self.frame}'; "
                "give it poses in the map's frame, with --map-frame or --poses"
            )
        if self.origin and other.origin and other.origin != self.origin:
            raise InputError(
                f"{name} has its origin at '{other.origin}' but the map at '{self.origin}'; "
                "give both one frame, with --origin or --poses"
            )


@dataclass(frozen=True)
class MapManifest:
    """The content of map.json, besides its kind, format and checksum."""

    model: str
    """The identity of the model that made `codes` and `index`."""
    method: str
    world: World
    drives: tuple[str, ...]
    scans: StoredFile
    codes: StoredFile
    table: StoredFile
    index: StoredFile

    @property
    def identity(self) -> str:
        """Differs between two maps, even if one has replaced the other in its folder."""
        return f"{zlib.crc32(manifest_bytes(self)):08x}"

    @property
    def files(self) -> tuple[StoredFile, ...]:
        """All files but map.json."""
        return self.scans, self.codes, self.table, self.index


def checksum(path: Path) -> int:
    """The CRC-32 of a file."""
    crc = 0
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


def manifest_bytes(manifest: MapManifest) -> bytes:
    """The file's exact content."""
    return _sealed({"kind": KIND, "format": FORMAT, **asdict(manifest)})


def read_manifest(folder: Path) -> MapManifest:
    """The manifest of a map."""
    if not (path := folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} is not a map: it {problem}; make one with build_map")
    stored = path.read_bytes()
    try:
        content = {name: v for name, v in json.loads(stored).items() if name != "crc32"}
    except (ValueError, AttributeError) as error:
        raise damaged(path) from error
    if _sealed(content) != stored or content.pop("kind", None) != KIND:
        raise damaged(path)
    if (version := content.pop("format")) != FORMAT:
        raise InputError(f"{folder} is a map of format {version}; upgrade cmpr_ros to open it")
    return from_mapping(MapManifest, content, str(path))


def _sealed(content: dict[str, object]) -> bytes:
    crc = zlib.crc32(json.dumps(content).encode())
    return json.dumps({**content, "crc32": crc}, indent=1).encode() + b"\n"
