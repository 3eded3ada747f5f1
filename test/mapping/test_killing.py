import os
import subprocess
import sys

from support.bags import recorded
from support.paths import ROOT, contents

import cmpr_ros

# Each trial is forked from one warm process, and killed at one line of the storage code.
TRIALS = """
import os, random, shutil, signal, sys
from pathlib import Path
import cmpr_ros.api
folder = Path(sys.argv[1])

def build(out, append, last_line):
    lines = 0
    def trace(frame, event, _):
        nonlocal lines
        lines += event == "line"
        if lines == last_line:
            os.kill(os.getpid(), signal.SIGKILL)
        watched = ("mapping/workspace.py", "mapping/builder.py")
        return trace if frame.f_code.co_filename.endswith(watched) else None
    sys.settrace(trace)
    cmpr_ros.build_map(folder / "b.db3", out=out, append=append, threads=1)
    sys.settrace(None)
    return lines

def old_map(name):
    return shutil.copytree(folder / "old", folder / name)

totals = [build(old_map(f"new{append}"), append, -1) for append in (False, True)]
rng = random.Random(0)
for trial in range(50):
    out, last_line = old_map(f"trial{trial}"), rng.randrange(1, totals[trial % 2])
    if not (child := os.fork()):
        build(out, bool(trial % 2), last_line)
        os._exit(0)
    print(os.waitpid(child, 0)[1])
"""


def test_kill_9_at_50_moments_leaves_the_old_map_or_the_new(sample, tmp_path):
    for name, stamps in (("a", sample.stamps[:2]), ("b", sample.stamps[2:4])):
        recorded(
            tmp_path / f"{name}.db3",
            [m for m in sample.messages() if m.stamp in stamps or m.topic == "tf_static"],
        )
    old = cmpr_ros.build_map(tmp_path / "a.db3", out=tmp_path / "old").manifest
    env = {**os.environ, "OMP_NUM_THREADS": "1"}
    ended = subprocess.check_output(
        [sys.executable, "-c", TRIALS, tmp_path], cwd=ROOT, env=env, text=True
    )
    assert ended.split().count("9") >= 45
    outcomes = set()
    for trial in range(50):
        out, new = tmp_path / f"trial{trial}", cmpr_ros.Map(tmp_path / f"new{bool(trial % 2)}")
        outcomes.add([old, new.manifest].index(cmpr_ros.Map(out, check_all=True).manifest))
        if trial % 4 == 0:
            cmpr_ros.build_map(tmp_path / "b.db3", out=out)
            assert contents(out) == contents(new.folder)
    assert outcomes == {0, 1}
