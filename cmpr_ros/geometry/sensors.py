"""What sensors give, wherever it was read from."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.transforms import UP

PoseAt = Callable[[int], Array | None]
"""The robot's pose at a time in nanoseconds, or None where it is unknown."""


@dataclass(frozen=True)
class Scan:
    """One sweep: (N, 3) float32 points in the LiDAR's frame, in metres."""

    xyz: Array
    intensity: Array | None
    """(N,) on any scale."""
    base_from_lidar: Array
    times: Array | None = None
    """(N,) seconds after the scan's stamp."""
    up: Array = field(default_factory=lambda: UP)
    """The ground's normal in the robot's frame."""


@dataclass(frozen=True)
class Camera:
    """A lens and where it sits on the robot."""

    lens: Lens
    base_from_camera: Array | None = None
    """The optical frame in the robot's. Without it, poses are the camera's, taken as level."""
    up: Array = field(default_factory=lambda: UP)
    """The ground's normal in the robot's frame."""
    name: str = ""
    """Tells it from the robot's other cameras: its topic, or its folder in a dataset."""


@dataclass(frozen=True)
class Image:
    """(H, W, 3) uint8 RGB pixels and the camera that took them."""

    pixels: Array
    camera: Camera
    depth: Array | None = None
    """Metres along the optical axis, at any resolution, where a depth topic gives them."""
