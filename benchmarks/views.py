"""Scan to indexed view, beside the baseline."""

import itertools
import time

import faiss

from benchmarks import baseline
from benchmarks.inputs import Inputs, Rows, milliseconds
from cmpr_ros.api import build_map, open_recording
from cmpr_ros.geometry.sensors import Camera, Scan


def run(inputs: Inputs) -> Rows:
    network, flat, model = baseline.encoder(), faiss.IndexFlatIP(8448), inputs.model
    for name, path in (("KITTI", inputs.kitti()), ("Argoverse", inputs.data / "val/argoverse")):
        recording = open_recording(path)
        camera = next(recording.images()).load().camera
        scans = [reading.load() for reading in itertools.islice(recording.scans(), 15)]

        def index(scan: Scan, camera: Camera = camera) -> None:
            flat.add(baseline.describe(network, baseline.view(scan, camera, model.threads)))

        theirs = milliseconds(index, scans)
        for _ in range(2):  # The first build loads the compiled code.
            start = time.perf_counter()
            stored = build_map(path, out=inputs.maps / "views", model=model.folder)
        keyframe = 1000 * (time.perf_counter() - start) / len(stored)
        ours = keyframe / model.manifest.headings
        yield (
            f"scan to indexed view, {name}",
            f"{ours:.1f} ms ({keyframe:.0f} ms a keyframe); baseline {theirs:.0f} ms: "
            f"{theirs / ours:.0f}x",
        )
