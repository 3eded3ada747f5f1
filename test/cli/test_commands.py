import json
import subprocess
import sys

import onnxruntime
import pytest
from support.paths import ROOT

import cmpr_ros
from cmpr_ros.cli.main import VERBS


def imported_by(code):
    report = "; import sys; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", code + report], cwd=ROOT, text=True).split()
    )


def test_help_loads_nothing_heavy():
    loaded = imported_by(
        "from cmpr_ros.cli.main import *; [parser_of(v).format_help() for v in VERBS]"
    )
    assert {f"cmpr_ros.cli.{verb}" for verb in VERBS} <= loaded
    assert not loaded & {"numba", "cv2", "faiss", "onnxruntime", "torch", "rclpy", "rosbags"}


def test_the_demo_needs_neither_ros_nor_torch(tmp_path):
    loaded = imported_by(
        f"from cmpr_ros.cli.main import main; assert not main(['demo', '--out', {str(tmp_path)!r}])"
    )
    assert not loaded & {"torch", "rclpy"}
    assert json.loads((tmp_path / "metrics.json").read_text())["recall"]["10m"]["R@1"] >= 0.9
    assert "(simulated)" in (tmp_path / "report.html").read_text()


def test_the_demo_keeps_a_users_files(tmp_path, refusal):
    (tmp_path / "camera.db3").write_text("mine")
    assert "not from an earlier demo" in refusal("demo", "--out", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["build_map"], "give --bag"),
        (["build_map", "--bag", "nowhere.db3"], "nowhere.db3 does not exist"),
        (["build_map", "--bag", "x", "--spacing", "-1"], "spacing is -1"),
        (["build_map", "--bag", "x", "--model", "nowhere"], "is not a model"),
        (["localize", "--bag", "x"], "make one with build_map"),
        (["inspect", ROOT / "docs"], "not a ROS bag"),
    ],
)
def test_refusals(refusal, arguments, words):
    assert words in refusal(*arguments)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="there is a GPU wheel"
)
def test_asking_for_a_missing_gpu_is_an_error(town, refusal):
    assert "pip install onnxruntime-gpu" in refusal(
        "build_map", "--bag", town / "lidar.db3", "--device", "cuda"
    )
    assert "device 'tensorrt'" in refusal(
        "localize", "--map", town / "map", "--bag", town / "camera.db3", "--device", "tensorrt"
    )


def test_a_mistyped_keyword_names_the_nearest():
    with pytest.raises(cmpr_ros.InputError, match="did you mean 'lidar_topic'"):
        cmpr_ros.build_map("x.db3", lidar_topics="/points")
