"""All of a run's frames: cached once, split, and drawn by place."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.parallel import cores
from cmpr_ros.recordings.discovery import find_recordings, open_recording, with_pose_folder
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.training.config import DataSettings, TrainConfig
from cmpr_ros.training.frames import FrameStore, recorded_frames, write_drive
from cmpr_ros.training.simulated import FIRST_TOWN, TOWN_FRAMES, town_frames
from cmpr_ros.views.camera import ViewCamera

SIMULATED = "simulated town"
UNSEEN = 20.0
"""Metres that a held-out frame lies from every training frame."""


@dataclass(frozen=True)
class Pool:
    """Frames with the chance of drawing each."""

    frames: Array
    chances: Array
    store: FrameStore

    def draw(self, count: int, rivals: bool, rng: np.random.Generator) -> list[int]:
        """With `rivals`, every second frame is another place on the drive of the one before."""
        frames: list[int] = rng.choice(self.frames, count, p=self.chances).tolist()
        drive, places = self.store.drive, self.store.places
        for i in range(1, count, 2) if rivals else ():
            first = frames[i - 1]
            apart = np.linalg.norm(places[self.frames] - places[first], axis=1) > UNSEEN
            chances = self.chances * (apart & (drive[self.frames] == drive[first]))
            if chances.any():
                frames[i] = int(rng.choice(self.frames, p=chances / chances.sum()))
        return frames


@dataclass(frozen=True)
class Split:
    """The recorded and the simulated frames of one purpose. Either may be empty."""

    recorded: Pool
    simulated: Pool

    def draw(self, count: int, settings: DataSettings, rng: np.random.Generator) -> list[int]:
        """Frames, with the recorded ones first."""
        group = 2 if settings.rivals else 1
        simulated = group * int(count * settings.simulated_share / group + rng.random())
        simulated = min(simulated, count) if len(self.simulated.frames) else 0
        if not len(self.recorded.frames):
            simulated = count
        parts = ((self.recorded, count - simulated), (self.simulated, simulated))
        return [i for pool, n in parts if n for i in pool.draw(n, settings.rivals, rng)]


class Corpus:
    """A store with its training and held-out frames."""

    def __init__(self, folders: Sequence[Path], settings: DataSettings) -> None:
        self.store = store = FrameStore(folders)
        simulated = np.array([name.startswith(SIMULATED) for name in store.names])
        held = np.array([_named(name, settings.held_out) for name in store.names])
        towns = np.flatnonzero(simulated)
        held[towns[len(towns) - min(math.ceil(len(towns) / 10), len(towns) - 1, 4) :]] = True
        simulated, held = simulated[store.drive], held[store.drive]

        length = np.bincount(store.drive)[store.drive]
        tail = ~simulated & ~held & (store.number >= (1 - settings.held_out_share) * length)
        if not (trains := ~held & ~tail).any():
            raise InputError("no frame is left to train on; check --data and 'held_out'")
        # An end of a drive that can be seen from the training frames is no test, so it trains.
        unseen = KDTree(store.places[trains]).query(store.places)[0] > UNSEEN
        for drive in np.unique(store.drive[tail]):
            if np.count_nonzero(tail & unseen & (store.drive == drive)) < 5:
                trains |= tail & (store.drive == drive)
        used = ~_listed(store, settings.left_out)
        held = (held | (unseen & ~trains)) & used
        self.trains = trains = trains & used
        self.train = Split(self._pool(trains & ~simulated), self._pool(trains & simulated))
        self.held_out = Split(self._pool(held & ~simulated), self._pool(held & simulated))

    def _pool(self, mask: Array) -> Pool:
        """Places count equally within a drive. A long drive counts more, but less than in full."""
        frames = np.flatnonzero(mask)
        weights = 1 / self.store.crowding(frames, 2.0)
        drive = self.store.drive[frames]
        weights = weights * np.bincount(drive, weights)[drive] ** -0.5
        return Pool(frames, weights / weights.sum(), self.store)


def cache_frames(
    config: TrainConfig, paths: Sequence[Path], reading: RecordingSettings, cache: Path
) -> list[Path]:
    """The cache folders of a run's drives and towns. Missing ones are made on all cores."""
    data, jobs = config.data, {}
    for recording in (r for path in paths for r in find_recordings(path, reading)):
        if not data.train or _named(recording.name, data.train + data.held_out):
            own = with_pose_folder(replace(reading, sequence=""), recording, data.pose_folder)
            task = (recording.path, own, config.camera, data.first_frames)
            jobs[cache / hashlib.sha256(repr(task).encode()).hexdigest()[:16]] = (_record, task)
    if paths and not jobs:
        raise InputError(f"none of the drives {', '.join(data.train)} is under --data")
    for town, start in enumerate(range(0, data.simulated_frames, TOWN_FRAMES), FIRST_TOWN):
        count = min(TOWN_FRAMES, data.simulated_frames - start)
        jobs[cache / f"town-{town}-{count}"] = (_simulate, (town, count))  # type: ignore[assignment]
    if not jobs:
        raise InputError("there is nothing to train on; give --data")
    if missing := [folder for folder in jobs if not (folder / "index.json").exists()]:
        with ProcessPoolExecutor(min(cores(), len(missing)), get_context("spawn")) as pool:
            futures = [pool.submit(jobs[f][0], f, *jobs[f][1]) for f in missing]
            for future in tqdm(futures, "caching frames", unit="drive", disable=None):
                future.result()
    return list(jobs)


def _named(name: str, parts: Sequence[str]) -> bool:
    return any(part in name for part in parts)


def _listed(store: FrameStore, frames: Sequence[str]) -> Array:
    listed = np.zeros(len(store), bool)
    for frame in frames:
        part, _, number = frame.rpartition(":")
        if not (part and number.isdecimal()):
            raise InputError(f"left_out has '{frame}'; write a frame as NAME:NUMBER")
        named = np.array([part in name for name in store.names])
        listed |= named[store.drive] & (store.number == int(number))
    return listed


def _record(
    folder: Path, path: Path, reading: RecordingSettings, camera: ViewCamera, limit: int
) -> None:
    recording = open_recording(path, reading)
    poses = recording.poses_if_any()
    frames = itertools.islice(recorded_frames(recording, camera), limit or None)
    write_drive(folder, recording.name, poses.world if poses else "", frames)


def _simulate(folder: Path, seed: int, count: int) -> None:
    write_drive(folder, f"{SIMULATED} {seed}", "", town_frames(seed, count))
