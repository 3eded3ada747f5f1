"""Real drives that run past the edges of their map, where the same street goes on unmapped."""

from collections.abc import Collection

import numpy as np

from benchmarks.inputs import Inputs, Rows
from benchmarks.variations import Varied
from cmpr_ros.api import Localizer, Map, open_recording
from cmpr_ros.evaluation.queries import Protocol
from cmpr_ros.evaluation.streaming import localize_recording
from cmpr_ros.geometry.transforms import distance
from cmpr_ros.recordings.recording import Recording

UNMAPPED = {"second half": (0.5, 1), "first half": (0, 0.5), "middle half": (0.25, 0.75)}
DRIVES = {"Argoverse": "val/argoverse", "sequence 04": "train/kitti_odometry/sequences/04"}


def run(inputs: Inputs) -> Rows:
    paths = {"0013": inputs.kitti(), **{name: inputs.data / p for name, p in DRIVES.items()}}
    for name, path in paths.items():
        recording = Varied(open_recording(path))
        stored = inputs.joined(f"{name} alone", [recording])
        for part, shares in UNMAPPED.items():
            removed = set(range(*(round(share * len(stored)) for share in shares)))
            counts = [
                _wrong(Localizer(stored, inputs.model, single=single), stored, recording, removed)
                for single in (True, False)
            ]
            yield f"{name} without its {part}: fixes over 10 m off, single and tracked", *counts


def _wrong(
    localizer: Localizer, stored: Map, recording: Recording, removed: Collection[int]
) -> str:
    protocol = Protocol(stored, recording, recording.poses(), single=True)
    answers = localize_recording(
        localizer,
        recording,
        None,
        lambda stamp: None if protocol.excluded(stamp) is None else removed,
    )
    queries = [protocol.query(answer.result, 0) for answer in answers]
    errors = [distance(q.result.pose, q.truth) for q in queries if q.result.pose is not None]
    return f"{np.count_nonzero(np.array(errors) > 10)} of {len(errors)}, in {len(queries)} images"
