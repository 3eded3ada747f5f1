import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import pytest
from hypothesis import settings
from support.bags import Sample
from support.paths import SHARED

import cmpr_ros
from cmpr_ros.cli.main import main
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

MAPPING = PassSettings(town=3, length=200, camera_rate=0, lidar_rate=3)

# Not `importorskip` in a folder's conftest, for which Ubuntu's pytest 7 skips every test there is.
NEEDS = {"nodes": "rclpy", "training": "torch"}
collect_ignore = [folder for folder, module in NEEDS.items() if not find_spec(module)]


def pytest_terminal_summary(terminalreporter):
    for folder in collect_ignore:
        terminalreporter.write_line(f"test/{folder} is left out: it needs {NEEDS[folder]}")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """The default map of whoever runs the tests is never touched."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its output."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(a) for a in arguments])
        out, err = capsys.readouterr()
        assert status == 0, err
        return out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail, and gives its one line."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(a) for a in arguments]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("error: ")
        return line

    return run


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def sample():
    return Sample()


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """A folder with a simulated town's `map`, its `lidar.db3` and a later `camera.db3`."""
    folder = tmp_path_factory.mktemp("town")
    SimulatedDrive(MAPPING).write(folder / "lidar.db3")
    later = replace(MAPPING, day=1, reverse=True, light="overcast", camera_rate=3, lidar_rate=0)
    SimulatedDrive(later).write(folder / "camera.db3")
    cmpr_ros.build_map(folder / "lidar.db3", out=folder / "map")
    return folder


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Unpacks named archives of the sample recordings."""
    if not (SHARED / "data/unpack.py").exists():
        pytest.skip("the sample recordings are not in ../shared/data")
    folder = tmp_path_factory.mktemp("samples")

    def unpacked(*names):
        subprocess.run([sys.executable, SHARED / "data/unpack.py", folder, *names], check=True)
        return folder

    return unpacked


@pytest.fixture(scope="session")
def kitti(samples, tmp_path_factory):
    """A folder with KITTI drive 0013 as `kitti.db3`, and its `map`."""
    folder, dataset = (
        tmp_path_factory.mktemp("kitti"),
        samples("val-kitti-raw-0013") / "val/kitti_raw",
    )
    assert main(["make_bag", "--dataset", str(dataset), "--out", str(folder / "kitti.db3")]) == 0
    cmpr_ros.build_map(folder / "kitti.db3", out=folder / "map")
    return folder
