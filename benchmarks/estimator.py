"""The estimator on other rigs, from a standing start, under faults, and off the map."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks import scenes
from benchmarks.accuracy import other_places
from benchmarks.inputs import Inputs, Rows
from benchmarks.scenes import Frame, Score, frames_of, scored, spoilt, with_wheels
from benchmarks.variations import Varied, moved
from cmpr_ros.api import Localizer, Map, Prior, open_recording
from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import distance, rigid
from cmpr_ros.recordings.discovery import find_recordings

MOVING = 0.2
"""Metres from one image to the next."""


def run(inputs: Inputs) -> Rows:
    others = other_places(inputs)
    yield from _rigs(inputs, others)
    drives = {"0013": inputs.kitti(), "Argoverse": inputs.data / "val/argoverse"}
    for name, path in drives.items():
        recording = Varied(open_recording(path))
        stored = inputs.joined(f"{name}_among_others", [recording, others])
        twins = inputs.joined(f"{name}_twins", [recording, moved(recording, (0, 200, 0)), others])
        localizer, frames = Localizer(stored, inputs.model), frames_of(recording, stored)
        yield from _standing(localizer, frames, name)
        yield from _faults(localizer, frames, name)
        twin = Localizer(twins, inputs.model)
        yield f"{name}, twin streets", scored(twin, with_wheels(frames)).wrong
        twin.set_prior(_prior(frames[0].truth))
        yield f"{name}, twin streets with a 30 m prior", scored(twin, with_wheels(frames)).wrong
    yield from _off_the_map(inputs, others)


def _rigs(inputs: Inputs, others: Map) -> Rows:
    lyft, ddad = inputs.data / "rigs/val-lyft", inputs.data / "rigs/val-ddad"
    stored = inputs.joined("lyft", [Varied(open_recording(lyft / "lidar")), others])
    localizer, frames = Localizer(stored, inputs.model), frames_of(open_recording(lyft / "cameras"))
    for name, chosen in (("with", frames), ("without", scenes.without_odometry(frames))):
        score = scored(localizer, chosen)
        yield (
            f"Lyft, six cameras, {name} odometry",
            score.summary(1),
        )
        shares, wrong = {}, 0
        for camera in sorted({frame.image.camera.name for frame in frames}):
            own = [frame for frame in chosen if frame.image.camera.name == camera]
            score = scored(
                localizer,
                [b for a, b in itertools.pairwise(own) if distance(a.truth, b.truth) > MOVING],
            )
            shares[camera.split("/")[1]], wrong = score.within(2), wrong + score.wrong_count
        each = ", ".join(f"{camera} {share:.2f}" for camera, share in shares.items())
        yield (
            f"Lyft, each camera alone, moving, {name} odometry",
            f"mean {np.mean([*shares.values()]):.2f} within 2 m ({each}); {wrong} wrong",
        )
    yield (
        "Lyft, one instant from a cold start",
        _tries(localizer, [frames[i : i + 6] for i in range(0, len(frames), 6)], 1),
    )
    stored = inputs.joined("ddad", [Varied(open_recording(ddad / "lidar")), others])
    cameras = frames_of(open_recording(ddad / "cameras"))
    orders = [
        [replace(f, stamp=cameras[0].stamp) for f in cameras[i:] + cameras[:i]] for i in range(6)
    ]
    yield (
        "DDAD, from a cold start, each camera first",
        _tries(Localizer(stored, inputs.model), orders, 1),
    )


def _standing(localizer: Localizer, frames: Sequence[Frame], name: str) -> Rows:
    places, rng = [scenes.standing(frame) for frame in frames[::4]], np.random.default_rng(0)
    yield f"{name}, standing", _tries(localizer, places, 2)
    for what, apart in (("a 30 m prior", 0), ("a 30 m prior that is 60 m off", 60)):
        shifts = (
            rigid(translation=(apart + x, y, 0)) for x, y in rng.uniform(-15, 15, (len(places), 2))
        )
        priors = [_prior(place[0].truth @ by) for place, by in zip(places, shifts, strict=True)]
        yield f"{name}, standing, with {what}", _tries(localizer, places, 2, priors)


def _prior(pose: Array) -> Prior:
    return Prior(pose[0, 3], pose[1, 3], 30)


def _faults(localizer: Localizer, frames: Sequence[Frame], name: str) -> Rows:
    wheels = with_wheels(frames)
    cases = {
        "frozen camera": scenes.frozen(wheels),
        "frozen camera, no odometry": scenes.frozen(frames),
        "odometry 1.5 times the truth": with_wheels(frames, 1.5),
        "odometry 0.5 times the truth": with_wheels(frames, 0.5),
        "focal length 1.25 times the truth": spoilt(wheels, scenes.zoomed(1.25)),
        "focal length 0.75 times the truth": spoilt(wheels, scenes.zoomed(0.75)),
        "mount turned 180°": spoilt(wheels, scenes.turned_round),
    }
    for fault, faulty in cases.items():
        yield f"{name}, {fault}", scored(localizer, faulty).wrong
    for change in (None, scenes.blurred, scenes.grey, scenes.dark):
        score = scored(localizer, spoilt(frames, change) if change else frames)
        yield (
            f"{name}, {change.__name__ if change else 'clean'}, no odometry",
            score.summary(2),
        )


def _tries(
    localizer: Localizer,
    runs: Sequence[Sequence[Frame]],
    metres: float,
    priors: Sequence[Prior] = (),
) -> str:
    """Each short run counts by its last image."""
    last = []
    for frames, prior in itertools.zip_longest(runs, priors):
        localizer.set_prior(prior)
        last.append(scored(localizer, frames).pairs[-1])
    localizer.set_prior(None)
    score = Score(last)
    return f"{score.within(metres):.2f} within {metres} m; {score.wrong}"


def _off_the_map(inputs: Inputs, others: Map) -> Rows:
    """The training drives are in `others`, so they are run in a map of the validation drives."""

    def fixes(stored: Map, *paths: object) -> Iterator[bool]:
        for recording in (r for path in paths for r in find_recordings(str(path))):
            localizer, odometry = Localizer(stored, inputs.model), recording.odometry()
            for reading in recording.images():
                at = odometry.at(reading.stamp) if odometry else None
                yield localizer.locate(reading.load(), reading.stamp, at).pose is not None

    rigs, data = inputs.data / "rigs", inputs.data
    unseen = (
        data / "val",
        rigs / "val-lyft/cameras",
        rigs / "val-ddad/cameras",
        rigs / "train-aimotive-night/all",
    )
    found = list(fixes(others, *unseen))
    yield (
        "off the map: all other rigs, among the training scans",
        f"{sum(found)} fixes in {len(found)} images",
    )
    sources = [
        Varied(open_recording(data / "val/argoverse")),
        moved(open_recording(rigs / "val-lyft/lidar"), (0, 5000, 0)),
    ]
    found = list(fixes(inputs.joined("abroad", sources), data / "train", data / "val/kitti_raw"))
    yield (
        "off the map: KITTI and Astyx, in Argoverse and Lyft",
        f"{sum(found)} fixes in {len(found)} images",
    )
