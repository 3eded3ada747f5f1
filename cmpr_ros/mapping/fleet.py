"""Many recordings mapped side by side on a Ray cluster, then merged."""

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.model import Model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.mapping.building import build, build_from_paths
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.mapping.workspace import require_replaceable
from cmpr_ros.recordings.recording import RecordingSettings

Files = dict[str, bytes]
RETRIES = 3


def build_on_ray(
    address: str,
    maps: Sequence[Map],
    paths: Sequence[str | Path],
    reading: RecordingSettings,
    model: Model,
    settings: MapSettings,
) -> Map:
    """One task for each recording. Workers need cmpr_ros, and the recordings at the same paths."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray: pip install ray") from error
    require_replaceable(out := Path(settings.out).expanduser())
    try:
        ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"no Ray cluster answers at '{address}': {str(error).splitlines()[0]}"
        ) from error
    reading = replace(
        reading, poses=_absolute(reading.poses), calibration=_absolute(reading.calibration)
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        on_gpu = model.settings.device in ("cuda", "tensorrt")
        threads = model.settings.threads or 1
        task = ray.remote(num_cpus=threads, num_gpus=int(on_gpu), max_retries=RETRIES)(_map_one)
        model_files, running = (
            ray.put(_read(model.folder)),
            replace(model.settings, threads=threads),
        )
        parts = [task.remote(_absolute(p), reading, settings, running, model_files) for p in paths]
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
            built = [
                Map(_written(ray.get(parts.pop(0)), Path(scratch, str(i))))
                for i in tqdm(range(len(parts)), "recordings", disable=None)
            ]
            return build([*maps, *built], model, settings)
    except ray.exceptions.RayError as error:
        raise InputError(f"Ray: {str(getattr(error, 'cause', error)).splitlines()[0]}") from error
    finally:
        ray.shutdown()


def _map_one(
    path: str,
    reading: RecordingSettings,
    settings: MapSettings,
    running: ModelSettings,
    model: Files,
) -> Files:
    with tempfile.TemporaryDirectory(prefix="cmpr_ros_") as scratch:
        running = replace(running, model=str(_written(model, Path(scratch, "model"))))
        settings = replace(settings, out=str(Path(scratch, "map")))
        return _read(build_from_paths([], [path], reading, load_model(running), settings).folder)


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().absolute()) if path else ""


def _read(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def _written(files: Files, folder: Path) -> Path:
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
