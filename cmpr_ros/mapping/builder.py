"""The one map builder, behind build_map, merging, re-encoding, Ray and the live node."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import TracebackType

import faiss
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.model import Model, Surroundings
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.transforms import distance, from_pose, invert
from cmpr_ros.mapping.index import build_index
from cmpr_ros.mapping.manifest import MapManifest, World
from cmpr_ros.mapping.packing import (
    PLACE,
    pack_code,
    unpack_cloud,
    unpack_code,
    unpack_place,
    with_drive,
)
from cmpr_ros.mapping.records import Journal
from cmpr_ros.mapping.stored_map import TABLE, Map
from cmpr_ros.mapping.workspace import Workspace
from cmpr_ros.views.scan_view import neighbours_among

MAX_KEYFRAMES = 500_000
LOOKAHEAD = 2
"""The most keyframes on each side that any model joins with one."""
GPU_BATCH = 8


class MapBuilder:
    """Stores keyframes as they come, encodes them on other threads, and publishes a map.

    Nothing but a few keyframes is in memory. What a workspace already holds is kept.
    """

    def __init__(self, workspace: Workspace, model: Model) -> None:
        self.workspace, self._model = workspace, model
        self._scans = Journal(workspace.folder / "scans.bin")
        self._codes = Journal(workspace.folder / "codes.bin")
        self.places = [unpack_place(self._scans[i]) for i in range(len(self._scans))]
        self._known = {_key(place) for place in self.places}
        self._batch = 1 if model.scan_graph.device == "cpu" else GPU_BATCH
        self._pool = ThreadPoolExecutor(model.threads)
        self._pending: deque[Future[list[bytes]]] = deque()
        self._reopen_end()

    def __len__(self) -> int:
        return len(self._scans)

    def __enter__(self) -> "MapBuilder":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close(discard=kind is None or kind is InputError or not len(self))

    def close(self, discard: bool) -> None:
        """Stop the threads and let go of the workspace."""
        self._pool.shutdown(cancel_futures=True)
        self.workspace.close(discard)

    def add(self, record: bytes) -> None:
        """Add a packed scan, unless the map has that very keyframe already."""
        if _key(unpack_place(record)) not in self._known:
            self._store(record)
            self._encode(len(self) - LOOKAHEAD, self._batch)

    def add_from(self, source: Map, i: int, first_drive: int) -> None:
        """Add another map's keyframe. Its code is reused if the same model made it."""
        record = with_drive(source.scans[i], first_drive + int(source.places["drive"][i]))
        if source.manifest.model == self._model.manifest.identity:
            self.add_encoded(record, source.codes[i])
        else:
            self.add(record)

    def add_encoded(self, record: bytes, code: bytes) -> None:
        """Add a packed scan with the packed code that this model has made of it."""
        if _key(unpack_place(record)) not in self._known:
            self._finish_encoding()
            self._store(record)
            self._codes.append(code)
            self._submitted += 1

    def save(
        self, world: World, drives: list[str], out: Path | None = None, final: bool = True
    ) -> None:
        """Publish the keyframes so far. Unless this is `final`, more may be added afterwards."""
        if not len(self):
            raise InputError("there is no keyframe to save")
        self._finish_encoding()
        folder, manifest = self.workspace.folder, self._model.manifest
        table = np.zeros(len(self), TABLE)
        table["place"] = np.array(self.places, PLACE)
        table["scan_offset"], table["code_offset"] = self._scans.offsets, self._codes.offsets
        files = [self._scans.path, self._codes.path, folder / "table.npy", folder / "index.faiss"]
        for stale in files[2:]:  # It may be linked into a map.
            stale.unlink(missing_ok=True)
        np.save(files[2], table)
        index = build_index(self._summary, len(self), manifest.span)
        with files[3].open("wb") as stream:  # Through Python, a full disk is an OSError.
            faiss.write_index(index, faiss.PyCallbackIOWriter(stream.write))  # type: ignore[attr-defined]
        self.workspace.publish(
            out or self.workspace.out,
            files,
            lambda stored: MapManifest(
                manifest.identity, manifest.method, world, tuple(drives), *stored
            ),
            final,
        )
        if not final:
            self._reopen_end()

    def _reopen_end(self) -> None:
        """The last keyframes may yet get neighbours, so they are encoded again."""
        self._codes.keep(max(len(self) - LOOKAHEAD, 0))
        self._submitted = len(self._codes)

    def _store(self, record: bytes) -> None:
        if len(self) >= MAX_KEYFRAMES:
            raise InputError(
                f"a map holds at most {MAX_KEYFRAMES:,} keyframes; split the area, or "
                "raise --spacing"
            )
        self._scans.append(record)
        self.places.append(unpack_place(record))
        self._known.add(_key(self.places[-1]))

    def _finish_encoding(self) -> None:
        self._encode(len(self), 1)
        while self._pending:
            self._collect()

    def _encode(self, until: int, least: int) -> None:
        while until - self._submitted >= least:
            numbers = range(self._submitted, min(self._submitted + self._batch, until))
            self._pending.append(self._pool.submit(self._encoded, numbers))
            self._submitted = numbers.stop
            while self._pending and (
                len(self._pending) > 2 * self._model.threads or self._pending[0].done()
            ):
                self._collect()

    def _collect(self) -> None:
        try:
            for record in self._pending.popleft().result():
                self._codes.append(record)
        except BaseException:  # A code must never be stored under another keyframe's number.
            self._pending.clear()
            self._submitted = len(self._codes)
            raise

    def _encoded(self, numbers: range) -> list[bytes]:
        codes = self._model.encode_scans([self._surroundings(i) for i in numbers])
        return [pack_code(code) for code in codes]

    def _surroundings(self, i: int) -> Surroundings:
        cloud, here = unpack_cloud(self._scans[i]), self._pose(i)
        reach = self._model.neighbours_wanted(cloud)
        apart = {
            j: distance(here, self._pose(j))
            for j in range(max(i - reach, 0), min(i + reach + 1, len(self.places)))
            if j != i and self.places[j]["drive"] == self.places[i]["drive"]
        }
        return cloud, [
            unpack_cloud(self._scans[j]).moved(invert(here) @ self._pose(j))
            for j in neighbours_among(apart, reach)
        ]

    def _summary(self, i: int) -> Array:
        return unpack_code(self._codes[i]).summary

    def _pose(self, i: int) -> Array:
        return from_pose(self.places[i]["pose"])


def _key(place: Array) -> tuple[int, bytes]:
    return int(place["stamp"]), place["pose"].tobytes()
