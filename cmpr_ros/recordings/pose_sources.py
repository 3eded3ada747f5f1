"""Every path of the robot that a bag's transforms and pose topics hold."""

import math
from collections.abc import Mapping
from enum import IntEnum
from functools import partial

import numpy as np

from cmpr_ros.errors import InputError, NoPosesError
from cmpr_ros.geometry.sensors import PoseAt
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.recordings.recording import POSE_REMEDY, Poses
from cmpr_ros.recordings.robot import PoseTopic, Robot

TF = "/tf"
DETOUR, ACCELERATION = 1.0, 20.0
"""No robot goes this many metres out of its way and back at over this many m/s²."""
MOST_DETOURS, SAMPLES = 0.05, 100


class Rank(IntEnum):
    """Among sources that the scans bear out equally, the first of these is taken."""

    MAP_ON_TF, MAP_ON_TOPIC, TF_ROOT, ELSEWHERE_ON_TF, TOPIC = range(5)


def pose_sources(robot: Robot, base: str, topics: Mapping[str, PoseTopic | None]) -> list[Poses]:
    """The paths on some topics, of which `TF` has no `PoseTopic`, best rank first.

    A source that lacks a transform is left out. If all do, the first one's fault is raised.
    """
    found, faults = [], []
    for source, topic in topics.items():
        for frame in [robot.world_frame(topic, base)] if topic else robot.world_frames(base):
            try:
                found.append(path(robot, frame, topic, source, base))
            except NoPosesError as error:
                faults.append(error)
    if not found:
        raise next(
            iter(faults),
            NoPosesError(f"it has no poses of '{base}' on /tf or a topic; {POSE_REMEDY}"),
        )
    return sorted(found, key=lambda poses: poses.rank)


def path(robot: Robot, frame: str, topic: PoseTopic | None, source: str, base: str) -> Poses:
    """The robot's path through a frame, by a topic or by /tf."""
    tree = robot.tree
    ways = [(frame, topic.parent), (topic.child or base, base)] if topic else [(frame, base)]
    for upper, lower in ways:
        if not tree.connects(upper, lower):
            raise NoPosesError(
                f"the poses on {source} need a transform between '{upper}' and '{lower}'; "
                "check --base-frame and --map-frame, or record /tf_static"
            )
    parts = (
        {(topic.parent, topic.child or base): topic.trajectory}
        if topic
        else tree.moving(frame, base)
    )
    if not parts or not all(parts.values()):
        raise NoPosesError(f"{source} holds no valid pose of '{base}'; {POSE_REMEDY}")
    moved = [part for part in parts.values() if part.has_moved] or list(parts.values())
    first, last = max(p.stamps[0] for p in moved), min(p.stamps[-1] for p in moved)
    if frame == "map":
        rank = Rank.MAP_ON_TOPIC if topic else Rank.MAP_ON_TF
    else:
        rank = Rank.TF_ROOT if tree.is_above(frame, base) else Rank.ELSEWHERE_ON_TF
        rank = Rank.TOPIC if topic else rank
    at = partial(robot.pose, frame, topic=topic, base=base)
    return Poses(at, first, last, frame or "map", source, rank=rank, parts=parts)


def require_one_path(poses: Poses) -> None:
    """Refuse poses that alternate between two paths. Their mean may well look like a third."""
    jumpiest = max(
        poses.parts,
        key=lambda link: _detours(poses.parts[link], poses.parts[link].at),
        default=None,
    )
    if any(_detours(part, poses.at) > MOST_DETOURS for part in poses.parts.values()):
        assert jumpiest is not None
        raise InputError(
            "on {}, '{}' to '{}' jumps back and forth, as it does when two nodes publish it; stop "
            "one of them, or give other poses with --pose-topic or --poses".format(
                poses.source, *jumpiest
            )
        )


def _detours(part: Trajectory, pose_at: PoseAt) -> float:
    """The share of a trajectory's stamps at which a path leaps aside and back."""
    count = 0
    middles = range(1, len(part) - 1, len(part) // SAMPLES | 1)
    for i in middles:
        stamps = part.stamps[i - 1 : i + 2]
        places = [pose[:3, 3] for stamp in stamps if (pose := pose_at(stamp)) is not None]
        if len(places) == 3:
            a, b, c = places
            before, after = np.diff(stamps) / SECOND
            detour = math.dist(a, b) + math.dist(b, c) - math.dist(a, c)
            count += detour > DETOUR + ACCELERATION * before * after
    return count / max(len(middles), 1 / MOST_DETOURS)
