import platform

import onnxruntime
import pytest

from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.errors import InputError
from cmpr_ros.shipped import model_folder


def test_a_jetson_is_not_told_to_install_pips_wheel(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(InputError, match="JetPack") as refused:
        Graph(model_folder(""), "scan", "cuda", 1)
    assert "pip install" not in str(refused.value)
