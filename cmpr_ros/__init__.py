"""Where a robot is in a LiDAR map, from one camera. The names here are the Python API."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cmpr_ros.api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that commands start quickly."""
    if name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}"):
        raise AttributeError(name)
    return getattr(importlib.import_module("cmpr_ros.api"), name)
