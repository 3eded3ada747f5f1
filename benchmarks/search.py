"""Search in a map of a million views."""

import itertools
import math
import subprocess
import sys

import numpy as np

from benchmarks import city
from benchmarks.inputs import Inputs, Rows, milliseconds
from cmpr_ros.api import Localizer, Map, open_recording
from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ScanCode, view_descriptors
from cmpr_ros.geometry.transforms import rigid
from cmpr_ros.localization.reranking import SHORTLIST
from cmpr_ros.localization.retrieval import retrieve
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.packing import pack_code, pack_scan, place_of
from cmpr_ros.mapping.workspace import Workspace
from cmpr_ros.parallel import on_one_thread
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings
from cmpr_ros.views.cloud import Cloud

VIEWS = 1_000_000
OPENING = """
import re, sys, time
from cmpr_ros.api import Map
start = time.perf_counter()
stored = Map(sys.argv[1])
stored.index
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


def run(inputs: Inputs) -> Rows:
    model, kitti = inputs.model, inputs.map_of(inputs.kitti())
    summaries = city.summaries(
        [kitti, inputs.town_map()], math.ceil(VIEWS / model.manifest.headings)
    )
    stored, viewer = _map_of(summaries, inputs), Localizer(kitti, model).viewer
    later = SimulatedDrive(
        PassSettings(town=11, length=5000, day=1, light="dusk", reverse=True, camera_rate=0.3)
    )
    readings = itertools.chain(open_recording(inputs.kitti()).images(), later.images())
    codes = [model.encode_image(viewer(reading.load())) for reading in readings]
    with on_one_thread():
        search = milliseconds(
            lambda code: retrieve(stored, model.view_yaws, code, SHORTLIST), codes
        )

    queries, best = np.stack([code.descriptors for code in codes]), []
    for numbers in np.array_split(np.arange(len(stored)), 100):
        chunk = summaries[numbers]
        scores = np.tensordot(queries, view_descriptors(chunk, model.manifest.span).T, 1).max(
            axis=1
        )
        best.append(scores.reshape(len(codes), len(chunk), -1).max(axis=2))
    found = [retrieve(stored, model.view_yaws, code, SHORTLIST)[0].keyframe for code in codes]
    agreement = np.mean(np.hstack(best).argmax(axis=1) == found)
    seconds, kilobytes = map(
        float, subprocess.check_output([sys.executable, "-c", OPENING, stored.folder]).split()
    )
    yield (
        f"search over {stored.index.ntotal:,} views, {len(codes)} queries",
        f"{search:.1f} ms, {agreement:.3f} of exact top-1, {kilobytes / 1e6:.2f} GB, "
        f"open in {seconds:.2f} s",
    )


def _map_of(summaries: Array, inputs: Inputs) -> Map:
    """A map with these descriptors, and no points."""
    out, nothing = inputs.maps / "city", np.zeros((0, 3), np.float32)
    with MapBuilder(Workspace(out), inputs.model) as builder:
        for i, summary in enumerate(summaries):
            place = place_of(rigid(translation=(3 * i, 0, 0)), i, 0, i)
            code = ScanCode(summary, nothing, nothing.astype(np.int8), nothing[:, 0])
            builder.add_encoded(
                pack_scan(place, Cloud(nothing, np.zeros(0, np.uint8))), pack_code(code)
            )
        builder.save(World(), ["spliced"])
    return Map(out)
