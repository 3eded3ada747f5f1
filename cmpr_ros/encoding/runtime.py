"""ONNX graphs on the CPU or a GPU."""

import importlib.metadata
import logging
import os
import platform
from pathlib import Path

# Otherwise it reports its use to its makers, from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.file_names import plainly_named

log = logging.getLogger(__name__)
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}


class Graph:
    """NAME.onnx, or on the CPU its int8 twin where there is one."""

    def __init__(self, folder: Path, name: str, device: str, threads: int) -> None:
        wanted = "cuda" if device == "auto" else device
        if wanted != "cpu" and PROVIDERS[wanted] in onnxruntime.get_available_providers():
            getattr(onnxruntime, "preload_dlls", lambda: None)()  # CUDA libraries from pip.
            self._session = _session(folder / f"{name}.onnx", wanted, threads)
            if self._session.get_providers()[0] == PROVIDERS[wanted]:
                self.device = wanted
                return
            log.warning("onnxruntime could not start %s", wanted)
        if device not in ("auto", "cpu"):
            raise InputError(f"device '{device}' is not available: {_gpu_remedy()}")
        int8 = folder / f"{name}.int8.onnx"
        self._session = _session(int8 if int8.exists() else folder / f"{name}.onnx", "cpu", threads)
        self.device = "cpu"

    def __call__(self, batch: Array) -> list[Array]:
        """The outputs for a batch of the graph's one input."""
        return list(self._session.run(None, {"input": batch}))


def _session(path: Path, device: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Between frames, the cores belong to the rest of the robot.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[str | tuple[str, dict[str, object]]] = [PROVIDERS["cpu"]]
    if device != "cpu":
        providers.insert(0, PROVIDERS["cuda"])
    if device == "tensorrt":
        cache = Path.home() / ".cache/cmpr_ros/tensorrt"
        cache.mkdir(parents=True, exist_ok=True)
        engine = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
        providers.insert(0, (PROVIDERS["tensorrt"], engine))
    with plainly_named(path.parent) as folder:
        return onnxruntime.InferenceSession(folder / path.name, options, providers=providers)


def _gpu_remedy() -> str:
    wheels = set(importlib.metadata.packages_distributions().get("onnxruntime", ()))
    if platform.machine() == "aarch64":  # A wheel from pip may install there and not run.
        return (
            "on aarch64, replace onnxruntime with an onnxruntime-gpu that is built for this "
            "machine's CUDA (on a Jetson, for its JetPack); see docs/install.md"
        )
    if "onnxruntime-gpu" not in wheels:
        return "run 'pip uninstall onnxruntime', then 'pip install onnxruntime-gpu'"
    if "onnxruntime" in wheels and PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        return (
            "onnxruntime hides onnxruntime-gpu; uninstall both, then install onnxruntime-gpu alone"
        )
    return "onnxruntime-gpu found no GPU, or not the CUDA, cuDNN or TensorRT libraries it needs"
