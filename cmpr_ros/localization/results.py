"""What the localizer says about an image."""

from dataclasses import dataclass

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import to_pose


@dataclass(frozen=True)
class Candidate:
    """A keyframe, and the robot's 4x4 pose if its camera stood there."""

    id: int
    score: float
    pose: Array


@dataclass(frozen=True)
class Result:
    """Poses are 4x4 transforms from the robot's base frame to the map's."""

    stamp: int
    candidates: tuple[Candidate, ...] = ()
    """Best first."""
    pose: Array | None = None
    """The fix, or None when there is none."""
    covariance: Array | None = None
    """6x6 over x, y, z and turns about the map's axes, as in ROS."""
    reason: str = ""
    """Why there is no fix."""
    of_camera: bool = False
    """The poses are those of the camera's optical frame, since its mount is unknown."""
    camera: str = ""
    """The name of the image's camera."""
    fault: str = ""
    """What is wrong with this camera or with the odometry, even if there is a fix."""

    def to_json(self) -> dict[str, object]:
        """One line of the output of `localize`."""
        return {
            "stamp": self.stamp,
            "camera": self.camera,
            "pose": None if self.pose is None else to_pose(self.pose).tolist(),
            "candidates": [
                {"id": c.id, "score": c.score, "pose": to_pose(c.pose).tolist()}
                for c in self.candidates
            ],
            "covariance": None if self.covariance is None else self.covariance.ravel().tolist(),
            "pose_of": "camera" if self.of_camera else "base",
            "reason": self.reason,
            "fault": self.fault,
        }
