import os
import platform
import subprocess
import sys

import onnxruntime
import pytest
from support.paths import ROOT

from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.errors import InputError
from cmpr_ros.shipped import model_folder


def test_a_jetson_is_not_told_to_install_pips_wheel(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(InputError, match="JetPack") as refused:
        Graph(model_folder(""), "scan", "cuda", 1)
    assert "pip install" not in str(refused.value)


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    program = "from cmpr_ros.encoding.loading import load_model; load_model()"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=env, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))  # Its device ID and queue, in the home folder.
