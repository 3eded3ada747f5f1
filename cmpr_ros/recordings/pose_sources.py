"""Every path of the robot that a bag's transforms and pose topics hold."""

import math
import re
from collections.abc import Mapping
from enum import IntEnum
from functools import partial

import numpy as np

from cmpr_ros.errors import InputError, NoPosesError
from cmpr_ros.geometry.sensors import PoseAt
from cmpr_ros.geometry.trajectory import SECOND, Trajectory
from cmpr_ros.recordings.messages import plain_frame
from cmpr_ros.recordings.recording import POSE_REMEDY, Poses
from cmpr_ros.recordings.robot import PoseTopic, Robot

TF = "/tf"
DETOUR, ACCELERATION = 1.0, 20.0
"""No robot goes this many metres out of its way and back at over this many m/s²."""
MOST_DETOURS, SAMPLES = 0.05, 100
ROBOT_SIZE = 4.0
"""A frame in which the robot moves fewer metres may be a wheel or a joint, and not a world."""


class Rank(IntEnum):
    """Among sources that the scans bear out equally, the first of these is taken."""

    MAP_ON_TF, MAP_ON_TOPIC, TF_ROOT, ELSEWHERE_ON_TF, TOPIC = range(5)


def pose_sources(robot: Robot, base: str, topics: Mapping[str, PoseTopic | None]) -> list[Poses]:
    """The paths on some topics, of which `TF` has no `PoseTopic`, best rank first.

    A source that lacks a transform is left out. If all do, the first one's fault is raised.
    """
    found, faults = [], []
    for source, topic in topics.items():
        for frame in world_frames(robot, topic, base):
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


def world_frames(robot: Robot, topic: PoseTopic | None, base: str) -> list[str]:
    """The frame that a topic's poses are mapped in, or those on /tf that the robot travels through.

    They may hang anywhere in the tree.
    """
    tree, own = robot.tree, set(robot.tree.rigid_body(base))
    if stated := plain_frame(robot.settings.map_frame):
        return [stated]

    def named(frames: list[str]) -> str:
        return "map" if "map" in frames else tree.highest(frames)

    if topic:
        ways = tree.reach(topic.parent)
        return [named([f for f in ways if not any(own.intersection(link) for link in ways[f])])]
    ways, worlds = tree.reach(base), []
    for frame in ways:
        if frame not in own:
            own.update(body := tree.rigid_body(frame))
            worlds.append(named(body))
    worlds = [w for w in worlds if tree.is_above(w, base) or _travels_in(robot, w, base)]
    top = tree.highest(list(ways))
    if not worlds and tree.moving(base, top):
        return [top]  # The robot has not moved yet.
    # What lies on the way to another world, as `odom` does, is only a part of that one.
    passed = {f for w in worlds for link in ways[w] for f in link if f != w}
    return [world for world in worlds if world in ("map", top) or world not in passed]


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


def _travels_in(robot: Robot, frame: str, base: str) -> bool:
    stamps = max(robot.tree.moving(base, frame).values(), key=len, default=Trajectory()).stamps
    poses = [robot.pose(frame, stamp, base=base) for stamp in stamps[:: len(stamps) // 20 + 1]]
    places = [pose[:3, 3] for pose in poses if pose is not None] or [np.zeros(3)]
    return bool(re.search("map|odom|world", frame) or np.ptp(places, axis=0).max() > ROBOT_SIZE)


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
