"""What every recording offers: scans, images and poses."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from cmpr_ros.errors import NoPosesError
from cmpr_ros.geometry.sensors import Image, PoseAt, Scan
from cmpr_ros.geometry.trajectory import MAX_GAP, Trajectory
from cmpr_ros.settings import Checked, setting

T = TypeVar("T")
POSE_REMEDY = "give a pose file with --poses, or let build_map estimate them with --odometry"
SIMULATION_TOPIC = "/cmpr_ros/simulated"


@dataclass(frozen=True)
class RecordingSettings(Checked):
    """What to read from a recording. An empty value means: every camera, or the only choice."""

    lidar_topic: str = setting("", "PointCloud2 topic")
    image_topic: tuple[str, ...] = setting((), "Image or CompressedImage topic of a camera to use")
    camera_info_topic: str = setting("", "CameraInfo topic")
    rectification: str = setting(
        "auto",
        "the images' state; auto: rectified if the topic has 'rect' in it",
        choices=("auto", "raw", "rectified"),
    )
    depth_topic: str = setting("", "depth Image topic aligned with the camera, for DXPR models")
    pose_topic: str = setting("", "topic of the robot's poses in the map, or /tf")
    odom_topic: str = setting("", "Odometry topic that helps tracking")
    base_frame: str = setting("base_link", "the robot's frame, x ahead and z up")
    odom_frame: str = setting("odom", "the frame of the robot's odometry on /tf")
    map_frame: str = setting("", "the world frame of the poses on /tf")
    poses: str = setting("", "TUM or KITTI pose file that replaces the recording's poses")
    calibration: str = setting("", "YAML file that replaces the recording's calibration")
    sequence: str = setting("", "name, or part of the name, of one drive in a dataset")
    origin: str = setting("", "LATITUDE,LONGITUDE,ALTITUDE of the map's origin, for KITTI raw")
    max_pose_gap: float = setting(MAX_GAP, "longest gap, in seconds, to interpolate over", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        topics = [self.image_topic] if isinstance(self.image_topic, str) else self.image_topic
        object.__setattr__(self, "image_topic", tuple(filter(None, topics)))


CAMERA_SETTINGS = (
    "image_topic",
    "camera_info_topic",
    "rectification",
    "depth_topic",
    "odom_topic",
    "odom_frame",
)
"""The fields that only localizing reads."""


@dataclass(frozen=True)
class Reading(Generic[T]):
    """A stamped scan or image that is decoded only when it is needed."""

    stamp: int
    load: Callable[[], T]
    camera: str = ""
    """The name of an image's camera."""


@dataclass(frozen=True)
class Poses:
    """The robot's path through a world frame."""

    at: PoseAt
    first: int
    last: int
    frame: str = "map"
    source: str = ""
    world: str = ""
    """Names the origin where it is known, so that unrelated coordinates are never compared."""
    rank: int = 0
    """Among a recording's paths, the lowest is preferred."""
    parts: Mapping[tuple[str, str], Trajectory] = field(default_factory=dict)
    """The moving transforms that make it up, by parent and child."""

    @property
    def name(self) -> str:
        """For people to read."""
        return f"{self.source} in frame '{self.frame}'"


class Recording(ABC):
    """A streamed drive. A part that it lacks raises `InputError` when it is asked for."""

    path: Path
    name: str
    settings: RecordingSettings

    @abstractmethod
    def files(self) -> list[Path]:
        """The files that its scans come from."""

    @abstractmethod
    def scans(self) -> Iterator[Reading[Scan]]:
        """The LiDAR's sweeps in order."""

    @abstractmethod
    def images(self) -> Iterator[Reading[Image]]:
        """The images of all its cameras, in time order."""

    @abstractmethod
    def poses(self) -> Poses:
        """map_from_base over time."""

    @abstractmethod
    def scan_count(self) -> int:
        """How many sweeps `scans` yields."""

    @abstractmethod
    def image_count(self) -> int:
        """How many images `images` yields."""

    def cameras(self) -> list[str]:
        """The names that its images' readings have."""
        return [reading.camera for reading in itertools.islice(self.images(), 1)]

    def images_of(self, camera: str) -> Iterator[Reading[Image]]:
        """The images of one of its cameras."""
        return (reading for reading in self.images() if reading.camera == camera)

    def scan_runs(self, count: int) -> list[Iterator[Reading[Scan]]]:
        """The scans onwards from each of up to `count` places, spread over the drive."""
        total = self.scan_count()
        starts = sorted({total * i // count for i in range(count)})
        return [itertools.islice(self.scans(), start, None) for start in starts]

    def poses_in(self, frame: str) -> Poses:
        """`poses`, in a world frame if the recording has a choice."""
        return self.poses()

    def poses_if_any(self) -> Poses | None:
        """`poses`, or None for a recording that has none."""
        try:
            return self.poses()
        except NoPosesError:
            return None

    def odometry(self) -> Poses | None:
        """The robot's own drifting estimate of its path, where it has one."""
        return None

    def sources(self) -> list[str]:
        """Lines that say what the recording holds."""
        return []

    def sensor_source(self, camera: str | None = None) -> str:
        """Where a camera's images come from, or else the scans."""
        return self.name

    def is_simulated(self) -> bool:
        """Whether it comes from the simulated town, so that its figures can be labelled."""
        return False
