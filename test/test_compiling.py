"""Compiled code where numba's own cache folders cannot be made."""

import os
import subprocess
import sys

import pytest
from support.paths import ROOT

PROGRAM = """
from cmpr_ros.compiling import compiled

@compiled()
def double(x):
    return 2 * x

print(double(21), "cached" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    """A file stands where each folder would go, which stops root too."""
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "__pycache__").touch()
    (tmp_path / ".cache").touch()
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    env |= {"TMPDIR": str(tmp_path), "PYTHONPATH": f"{ROOT}:{env.get('PYTHONPATH', '')}"}
    command = [sys.executable, tmp_path / "program.py"]
    return lambda: subprocess.check_output(command, env=env, text=True).strip()


def test_a_read_only_install_and_home_still_get_a_cache(run):
    assert [run(), run()] == ["42 compiled", "42 cached"]


def test_it_runs_without_a_cache_where_others_could_write_to_it(run, tmp_path):
    folder = tmp_path / f"cmpr_ros-numba-{os.getuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    assert run() == "42 compiled"
    assert not list(folder.iterdir())
