"""A map that grows scan by scan, and that outlives its process."""

import json
import time
from pathlib import Path

from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import PoseAt, Scan
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.keyframes import Keyframe, KeyframePicker
from cmpr_ros.mapping.manifest import MANIFEST, World
from cmpr_ros.mapping.packing import pack_keyframe
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.workspace import Workspace
from cmpr_ros.recordings.recording import Reading


class LiveMap:
    """Only `save` ever replaces a map that was there before. All else goes beside it.

    So does a map whose poses the scans do not bear out, under a name that says so.
    """

    def __init__(self, model: Model, settings: MapSettings) -> None:
        self._model, self._out = model, Path(settings.out).expanduser().resolve()
        self._picker = KeyframePicker(settings.spacing)
        self._name = time.strftime("live-%Y%m%d-%H%M%S")
        self._world, self._saved, self._scans, self._job = World(), 0, 0, ""
        self.recovered = self._recover()
        """Where the keyframes of a session that crashed have been saved, if there was one."""
        self._builder = MapBuilder(Workspace(self._out, "live"), model)

    def __len__(self) -> int:
        return len(self._builder)

    @property
    def frame(self) -> str:
        """The frame of the first keyframe, which all later poses must be in. Empty before it."""
        return self._world.frame if self._picker.check.has_started else ""

    def offer(self, reading: Reading[Scan], pose_at: PoseAt, frame: str) -> None:
        """Take a scan, if it is a keyframe."""
        if not self.frame:  # Until the first keyframe, the frames may still be arriving.
            self._world = World(frame)
        settled = self._picker.offer(reading, self._scans, pose_at)
        job = json.dumps([self._model.manifest.identity, self._world.frame, self._label()])
        if job != self._job:
            self._builder.workspace.note(job)
            self._job = job
        self._add(settled)
        self._scans += 1

    def doubt(self) -> str:
        """What is wrong with the poses so far, if the scans do not bear them out."""
        return "" if self._picker.check.holds else self._picker.check.finding()

    def save(self) -> Path:
        """Publish the keyframes so far at `out`."""
        if doubt := self.doubt():
            raise InputError(f"the map is not saved: {doubt}")
        self._add(self._picker.finish())
        self._builder.save(self._world, [self._name], final=False)
        self._saved = len(self)
        return self._out

    def close(self) -> Path | None:
        """Save what is unsaved, and say where."""
        self._add(self._picker.finish())
        out = None
        if len(self) > self._saved:
            is_free = self._saved or not (self._out / MANIFEST).exists()
            out = self._out if is_free and not self.doubt() else self._beside(self._label())
            self._builder.save(self._world, [self._name], out, final=False)
        self._builder.close(discard=True)
        return out

    def _add(self, keyframes: list[Keyframe]) -> None:
        for keyframe in keyframes:
            self._builder.add(pack_keyframe(keyframe, 0))

    def _label(self) -> str:
        return f"{self._name}-doubtful" if self.doubt() else self._name

    def _beside(self, label: str) -> Path:
        return self._out.with_name(f"{self._out.name}-{label}")

    def _recover(self) -> Path | None:
        """A restart may bring another world frame, so the old session is a map of its own."""
        workspace = Workspace(self._out, "live")
        identity, frame, name = json.loads(workspace.job() or '["", "", ""]')
        if identity != self._model.manifest.identity:
            (workspace.folder / "codes.bin").unlink(missing_ok=True)
        builder = MapBuilder(workspace, self._model)
        out = self._beside(name) if len(builder) else None
        if out:
            builder.save(World(frame), [name], out, final=False)
        builder.close(discard=True)
        return out
