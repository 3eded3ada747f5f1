"""Whole commands, start-up included: their time, their memory and the maps' sizes."""

import subprocess
import sys
import time
from dataclasses import replace

from benchmarks.inputs import TOWN, Inputs, Rows
from cmpr_ros.api import Map, open_recording

# A process inherits its parent's peak memory, so a small one stands between.
MEASURED = (
    "import resource, subprocess, sys; "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(*arguments: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes."""
    command = [
        sys.executable,
        "-c",
        MEASURED,
        sys.executable,
        "-m",
        "cmpr_ros",
        *map(str, arguments),
    ]
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output(command))
    return time.perf_counter() - start, kilobytes / 1000


def run(inputs: Inputs) -> Rows:
    bag, out, model = inputs.kitti(), inputs.maps / "commands", ("--model", inputs.model.folder)
    poses = open_recording(bag).poses()
    yield "`build_map --help`", f"{timed('build_map', '--help')[0]:.2f} s"
    seconds, _ = timed("build_map", "--bag", bag, "--out", out, *model)
    yield (
        "`build_map`, KITTI bag",
        f"{seconds:.1f} s for a drive of {(poses.last - poses.first) / 1e9:.1f} s",
    )
    yield "map size, KITTI", _per_km(Map(out))
    (copy := inputs.work / "copy.db3").unlink(missing_ok=True)
    others = {
        "`localize`, 144 images": ("localize", "--map", out, "--bag", bag, *model),
        "`evaluate --report`, 96 queries": (
            "evaluate",
            "--map",
            out,
            "--bag",
            bag,
            "--report",
            out.with_suffix(".html"),
            *model,
        ),
        "`inspect`, KITTI bag": ("inspect", bag, "--picture", out.with_suffix(".png")),
        "`make_bag`, 144 frames": (
            "make_bag",
            "--dataset",
            inputs.data / "val/kitti_raw",
            "--out",
            copy,
        ),
    }
    for name, arguments in others.items():
        yield name, "{:.1f} s, {:.0f} MB".format(*timed(*arguments))

    towns = (
        inputs.simulated("small_town", replace(TOWN, length=500)),
        inputs.simulated("town", TOWN),
    )
    short, long = (timed("build_map", "--bag", town, "--out", out, *model) for town in towns)
    yield (
        "`build_map`, 0.5 km and 5 km (simulated)",
        f"{short[0]:.1f} and {long[0]:.1f} s: {long[0] / short[0]:.1f}x; "
        f"{short[1]:.0f} and {long[1]:.0f} MB: {long[1] / short[1]:.2f}x",
    )
    yield "map size, 5 km (simulated)", _per_km(Map(out))


def _per_km(stored: Map) -> str:
    return (
        f"{sum(file.size for file in stored.manifest.files) / 1000 / stored.length():.0f} MB per km"
    )
