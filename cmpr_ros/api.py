"""The Python API. Keyword arguments have the names of the commands' options."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Candidate, Result
from cmpr_ros.localization.settings import LocalizerSettings
from cmpr_ros.mapping.building import build_from_paths
from cmpr_ros.mapping.fleet import build_on_ray
from cmpr_ros.mapping.settings import DEFAULT_MAP, MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings import discovery
from cmpr_ros.recordings.recording import Recording, RecordingSettings
from cmpr_ros.settings import split_settings

__all__ = [
    "Camera", "Candidate", "Image", "InputError", "Lens", "Localizer", "Map", "Prior", "Result",
    "build_map", "open_localizer", "open_recording",
]  # fmt: skip


def open_recording(path: str | Path, **options: Any) -> Recording:
    """A bag or a dataset drive."""
    return discovery.open_recording(
        path, *split_settings(options, "open_recording", RecordingSettings)
    )


def build_map(
    *recordings: str | Path,
    from_map: Sequence[str | Path] = (),
    append: bool = False,
    odometry: bool = False,
    ray: str = "",
    **options: Any,
) -> Map:
    """Build a map of some recordings and other maps, at `out`."""
    settings, model, reading = split_settings(
        options, "build_map", MapSettings, ModelSettings, RecordingSettings
    )
    maps = [Map(path) for path in [*([settings.out] if append else []), *from_map]]
    if ray:
        return build_on_ray(ray, maps, recordings, reading, load_model(model), settings)
    return build_from_paths(maps, recordings, reading, load_model(model), settings, odometry)


def open_localizer(map: str | Path = DEFAULT_MAP, **options: Any) -> Localizer:
    """A localizer in a map. `prior` is 'X,Y,RADIUS', or those three numbers."""
    if not isinstance(prior := options.get("prior") or "", str):
        prior = ",".join(str(n) for n in (astuple(prior) if isinstance(prior, Prior) else prior))
    settings, model = split_settings(
        {"map": map, **options, "prior": prior}, "open_localizer", LocalizerSettings, ModelSettings
    )
    localizer = Localizer(Map(settings.map), load_model(model), settings.top_k, settings.single)
    localizer.set_prior(Prior.parse(settings.prior))
    return localizer
