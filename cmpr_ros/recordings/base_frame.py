"""Which of a bag's frames is the robot."""

from collections.abc import Sequence

import numpy as np

from cmpr_ros.geometry.viewpoint import CLEARLY, find_viewpoint
from cmpr_ros.recordings.messages import Message, frame_of
from cmpr_ros.recordings.placement import ROOFS, in_base
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.recordings.robot import Robot


def find_base(robot: Robot, clouds: Sequence[Message]) -> str:
    """The base frame, or in a bag that does not use that name, the body that holds the LiDAR.

    A tree of two frames does not say which is the world, and clouds may be in either. The body
    is the one that they are seen from.
    """
    tree, topics = robot.tree, robot.pose_topics
    stated = robot.settings.base_frame != RecordingSettings.base_frame
    if stated or not clouds or robot.calibration.base_from_lidar is not None:
        return robot.base
    frame = frame_of(clouds[0])
    linked = [t for t in topics if tree.connects(t.parent, frame) or tree.connects(t.child, frame)]
    frames = [*tree.reach(frame), *(f for t in linked for f in tree.reach(t.child or robot.base))]
    if robot.base in frames:
        return robot.base
    bodies = list(dict.fromkeys(_body(robot, each) for each in frames))
    if len(bodies) == 1:
        moves = linked or robot.settings.poses or not (topics or robot.base in tree.frames())
        return bodies[0] if moves else robot.base
    costs = [_occlusion(robot, clouds, body) for body in bodies]
    return bodies[int(np.argmin(costs)) if min(costs) < costs[0] - CLEARLY else 0]


def _body(robot: Robot, frame: str) -> str:
    return robot.tree.highest(robot.tree.rigid_body(frame))


def _occlusion(robot: Robot, clouds: Sequence[Message], body: str) -> float:
    scans = [scan for message in clouds if (scan := robot.stated_scan(message, body))]
    if not (points := in_base(scans)):
        return np.inf
    return find_viewpoint(points, robot.origins(body), ROOFS)[1]
