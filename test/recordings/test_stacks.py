"""One drive, recorded by many stacks. Each gives the same keyframes, in its own world frame."""

import copy
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from support.bags import recorded
from support.stacks import (
    SAME,
    assert_true_keyframes,
    clouds,
    fixed,
    keyframes,
    link,
    poses_on,
    wheels,
)

import cmpr_ros
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, invert, rigid
from cmpr_ros.recordings.outgoing import Outgoing, header, transform_message
from cmpr_ros.simulation.drive import BASE_FROM_LIDAR as MOUNT

FLIPPED = from_euler(roll=math.pi)
NED = from_euler(roll=math.pi, yaw=math.pi / 2)
SHIFT = from_euler(yaw=1, translation=(5, 6, 0))


def lidar(s):
    return clouds(s, "lidar") + fixed(s, "base_link", "lidar", MOUNT)


def spinning(pose):
    return from_euler(pitch=pose[0, 3] + pose[1, 3], translation=(1, 0.7, 0.3))


def kiss_icp(s):
    return lidar(s) + link(s, "base_link", "odom_lidar", invert), "odom_lidar", SAME


def kiss_icp_without_a_robot(s):
    below = link(s, "lidar", "odom_lidar", lambda p: invert(p @ MOUNT))
    topic = poses_on(s, "kiss/odometry", "Odometry", "odom_lidar", "lidar", lambda p: p @ MOUNT)
    return [*clouds(s, "lidar"), *below, *topic], "odom_lidar", SAME


def slam_beside_wheels(s):
    return kiss_icp(s)[0] + link(s, "odom", "base_link", wheels(s)), "odom_lidar", SAME


def slam_on_a_topic_beside_wheels(s):
    topic = poses_on(s, "slam/pose", "PoseStamped", "slam")
    return [*lidar(s), *link(s, "odom", "base_link", wheels(s)), *topic], "slam", SAME


def map_on_tf_and_an_odom_topic(s):
    topic = poses_on(s, "odom", parent="odom", change=wheels(s))
    return [*lidar(s), *link(s, "map", "base_link"), *topic], "map", SAME


def nav2(s):
    foot, drift = rigid(translation=(0, 0, 0.2)), wheels(s)
    return [
        *clouds(s, "lidar"),
        *fixed(s, "base_footprint", "base_link", foot),
        *fixed(s, "base_link", "lidar", invert(foot) @ MOUNT),
        *link(s, "base_link", "left_wheel", spinning),
        *link(s, "odom", "base_footprint", drift),
        *link(s, "map", "odom", lambda p: p @ invert(drift(p))),
        *poses_on(s, "odom", "Odometry", "odom", "base_footprint", drift),
        *itertools.islice(poses_on(s, "amcl_pose", "PoseWithCovarianceStamped"), 0, 6, 5),
    ], "map", SAME  # fmt: skip


def autoware(s):
    return [
        *clouds(s, "base_link", lambda p: MOUNT),
        *fixed(s, "base_link", "sensor_kit_base_link", rigid(translation=(0.2, 0, 1.5))),
        *fixed(s, "sensor_kit_base_link", "velodyne_top", rigid(translation=(-0.2, 0, 0.3))),
        *fixed(s, "map", "viewer", SHIFT),
        *link(s, "map", "base_link"),
        *link(s, "map", "ndt_base_link"),
        *link(s, "map", "gnss_base_link", lambda p: p @ rigid(translation=(1, 1, 0))),
        *poses_on(s, "localization/kinematic_state"),
    ], "map", SAME  # fmt: skip


def lio_sam(s):
    """The LiDAR has two parents. The nearer way to it is the moving one, which has gaps."""
    return [
        *clouds(s, "lidar_link"),
        *fixed(s, "map", "odom"),
        *fixed(s, "base_link", "chassis_link"),
        *fixed(s, "chassis_link", "imu_link"),
        *fixed(s, "imu_link", "lidar_link", MOUNT),
        *link(s, "odom", "base_link"),
        *link(s, "odom", "lidar_link", lambda p: p @ MOUNT)[1:4],
        *poses_on(s, "mapping/odometry", "Odometry", "odom", "odom_mapping", lambda p: p @ MOUNT),
    ], "map", SAME  # fmt: skip


def fast_lio(turn, frame, on_tf):
    """The world is the LiDAR's first pose, however it is turned."""

    def stack(s):
        world = invert(s.poses[0] @ MOUNT @ turn)

        def body(pose):
            return world @ pose @ MOUNT @ turn

        moved = (lambda p: invert(turn)) if frame == "body" else (lambda p: world @ p @ MOUNT)
        topic = poses_on(s, "Odometry", "Odometry", "camera_init", "body", body)
        transforms = link(s, "camera_init", "body", body) * on_tf
        return [*clouds(s, frame, moved), *topic, *transforms], "camera_init", world

    return stack


def axes(world, body):
    """A robot whose world and body frames both have other axes."""

    def stack(s):
        poses = link(s, "map", "base_link", lambda p: world @ p @ body)
        mount = fixed(s, "base_link", "lidar", invert(body) @ MOUNT)
        return clouds(s, "lidar") + mount + poses, "map", world

    return stack


def upside_down_lidar(s):
    mount = fixed(s, "base_link", "lidar", MOUNT @ FLIPPED)
    return clouds(s, "lidar", lambda p: FLIPPED) + mount + link(s, "map", "base_link"), "map", SAME


def another_robot_in_the_same_world(s):
    other = link(s, "world", "rover/base_link", lambda p: SHIFT @ invert(p))
    return lidar(s) + link(s, "world", "base_link") + other, "world", SAME


def a_namespaced_robot(s):
    return [
        *clouds(s, "r1/lidar"),
        *fixed(s, "r1/base_link", "r1/lidar", MOUNT),
        *link(s, "r1/base_link", "r1/wheel", spinning),
        *link(s, "r1/odom", "r1/base_link"),
    ], "r1/odom", SAME  # fmt: skip


def scans_in_the_map(s):
    registered = clouds(s, "map", lambda p: p @ MOUNT)
    return registered + link(s, "map", "base_link") + lidar(s)[-1:], "map", SAME


def view_of(degrees):
    def stack(s):
        def keep(xyz):
            return np.abs(np.arctan2(xyz[:, 1], xyz[:, 0])) < math.radians(degrees / 2)

        return (
            clouds(s, "lidar", keep=keep) + lidar(s)[-1:] + link(s, "map", "base_link"),
            "map",
            SAME,
        )

    return stack


STACKS = {
    **{
        stack.__name__: stack
        for stack in (
            kiss_icp,
            kiss_icp_without_a_robot,
            slam_beside_wheels,
            slam_on_a_topic_beside_wheels,
            map_on_tf_and_an_odom_topic,
            nav2,
            autoware,
            lio_sam,
            upside_down_lidar,
            another_robot_in_the_same_world,
            a_namespaced_robot,
            scans_in_the_map,
        )
    },
    "fast_lio_registered": fast_lio(SAME, "camera_init", True),
    "fast_lio_registered_without_tf": fast_lio(SAME, "camera_init", False),
    "fast_lio_registered_and_tilted": fast_lio(from_euler(pitch=0.44), "camera_init", False),
    "fast_lio_tilted": fast_lio(from_euler(pitch=0.44), "body", True),
    "fast_lio_upside_down": fast_lio(FLIPPED, "body", False),
    "ned_world": axes(NED, SAME),
    "ned_world_and_body": axes(NED, FLIPPED),
    "optical_world": axes(BODY_FROM_OPTICAL.T, SAME),
    "optical_world_and_body": axes(BODY_FROM_OPTICAL.T, BODY_FROM_OPTICAL),
    "lidar_70_degrees_wide": view_of(70),
    "lidar_38_degrees_wide": view_of(38),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_needs_no_option(sample, tmp_path, name):
    messages, frame, world_from_map = STACKS[name](sample)
    found = recorded(tmp_path / "b.db3", messages)
    assert found.poses().frame == frame
    assert_true_keyframes(keyframes(found), sample, world_from_map)


@pytest.mark.parametrize("body", [SAME, FLIPPED])
def test_scans_in_a_frame_on_the_road_are_seen_from_the_roof(sample, tmp_path, body):
    moved = clouds(sample, "base_link", lambda p: invert(body) @ MOUNT)
    found = recorded(
        tmp_path / "b.db3", moved + link(sample, "map", "base_link", lambda p: p @ body)
    )
    assert_true_keyframes(keyframes(found), sample, metres=0.3)


def test_inspect_and_build_map_choose_the_same_poses(sample, tmp_path, cli, caplog):
    recorded(bag := tmp_path / "b.db3", slam_beside_wheels(sample)[0])
    assert "poses: /tf in frame 'odom_lidar'" in cli("inspect", bag)
    stored = cmpr_ros.build_map(bag)
    assert stored.manifest.world.frame == "odom_lidar"
    np.testing.assert_allclose(stored.positions, (sample.poses @ MOUNT)[:, :3, 3], atol=1e-6)
    assert (
        "agree better under /tf in frame 'odom_lidar' than under /tf in frame 'odom'" in caplog.text
    )


def test_the_cameras_of_a_bag_with_scans_learn_which_way_is_up(sample, tmp_path):
    camera = fixed(
        sample, "base_link", "camera_optical", FLIPPED @ sample.image.camera.base_from_camera
    )
    messages = sample.messages("points", "tf", "tf_static") + camera + axes(NED, FLIPPED)(sample)[0]
    image = next(recorded(tmp_path / "b.db3", messages).images()).load()
    np.testing.assert_allclose(image.camera.up, (0, 0, -1), atol=0.02)


def test_scans_that_cannot_be_used_do_not_stop_the_camera(sample, tmp_path):
    messages = sample.messages("tf")
    for each in messages:
        if each.topic == "points":
            each.message.data = each.message.data[:100]
    assert next(recorded(tmp_path / "b.db3", messages).images()).load().camera.up[2] == 1


@pytest.mark.parametrize(("spacing", "numbers"), [(0, [0, 1, 2, 3, 4, 5]), (20, [0, 5])])
def test_any_spacing_keeps_its_keyframes_and_its_check(sample, tmp_path, spacing, numbers):
    found = recorded(tmp_path / "b.db3", sample.messages())
    assert [each.number for each in keyframes(found, spacing)] == numbers
    drifting = lidar(sample) + link(sample, "odom", "base_link", wheels(sample))
    with pytest.raises(InputError, match="do not lie on each other"):
        keyframes(recorded(tmp_path / "w.db3", drifting), spacing)


@pytest.mark.parametrize("turret", [False, True])
@pytest.mark.parametrize(("spacing", "count"), [(0, 6), (3, 1)])
def test_a_standing_robot(sample, tmp_path, turret, spacing, count):
    still = retimed(sample, [0] * 6, 3)
    turning = link(retimed(sample, range(6), 3), "base_link", "turret", spinning) * turret
    found = recorded(tmp_path / "b.db3", lidar(still) + link(still, "map", "base_link") + turning)
    made = [each.map_from_cloud for each in keyframes(found, spacing)]
    np.testing.assert_allclose(made, [sample.poses[0] @ MOUNT] * count, atol=1e-6)


WRONG = {
    "wheels": wheels,
    "twice the distance": lambda s: lambda p: rigid(p[:3, :3], p[:3, 3] * 2),
    "centimetres": lambda s: lambda p: rigid(p[:3, :3], p[:3, 3] * 100),
    "half the distance": lambda s: lambda p: rigid(p[:3, :3], p[:3, 3] / 2),
    "inverted": lambda s: invert,
    "a mount turned round": lambda s: lambda p: p @ from_euler(yaw=math.pi),
    "a mount turned by 20 degrees": lambda s: lambda p: p @ from_euler(yaw=0.35),
    "a camera's poses": lambda s: lambda p: p @ BODY_FROM_OPTICAL,
    "no heading": lambda s: lambda p: rigid(translation=p[:3, 3]),
}


@pytest.mark.parametrize("fault", WRONG)
def test_poses_that_the_scans_belie_are_refused(sample, tmp_path, fault):
    messages = lidar(sample) + link(sample, "map", "base_link", WRONG[fault](sample))
    with pytest.raises(InputError, match=r"do not lie on each other.*--poses, or use --odometry"):
        keyframes(recorded(tmp_path / "b.db3", messages))


def retimed(sample, numbers, seconds):
    """Some of the sample's scans, one every few seconds."""
    drive = copy.copy(sample)
    drive.stamps = [sample.stamps[0] + i * seconds * SECOND for i in range(len(numbers))]
    drive.poses, drive.scans = ([each[i] for i in numbers] for each in (sample.poses, sample.scans))
    return drive


def test_frozen_poses_are_refused(sample, tmp_path):
    slow = retimed(sample, range(6), 3)
    messages = lidar(slow) + link(slow, "map", "base_link", lambda p: sample.poses[0])
    with pytest.raises(InputError, match="the poses stand still while the LiDAR moves"):
        keyframes(recorded(tmp_path / "b.db3", messages))


def test_a_long_stop_does_not_excuse_drift(sample, tmp_path):
    drive = retimed(sample, [0] * 8 + [1, 2], 6)
    messages = lidar(drive) + link(drive, "odom", "base_link", wheels(sample))
    with pytest.raises(InputError, match="2 of 9 neighbouring scans"):
        keyframes(recorded(tmp_path / "b.db3", messages))


def test_poses_that_cannot_be_checked_are_said_to_be_so(sample, tmp_path, cli):
    drive = retimed(sample, [0, 5], 2)
    recorded(tmp_path / "b.db3", lidar(drive) + link(drive, "map", "base_link"))
    assert "1 of 1 steps could not be checked" in cli("inspect", tmp_path / "b.db3")


def test_a_map_topic_that_covers_no_drive_is_passed_over(sample, tmp_path):
    once = next(poses_on(sample, "amcl_pose", "PoseWithCovarianceStamped"))
    found = recorded(tmp_path / "b.db3", [*lidar(sample), *link(sample, "odom", "base_link"), once])
    assert_true_keyframes(keyframes(found), sample)


def test_a_refusal_lists_every_source_and_leaves_no_map(sample, tmp_path, refusal):
    topic = poses_on(sample, "gps", change=WRONG["twice the distance"](sample))
    messages = [*lidar(sample), *link(sample, "odom", "base_link", wheels(sample)), *topic]
    recorded(tmp_path / "b.db3", messages)
    line = refusal("build_map", "--bag", tmp_path / "b.db3", "--out", tmp_path / "map")
    assert "under /gps in frame 'map'" in line
    assert "under /tf in frame 'odom'" in line
    assert [path.name for path in tmp_path.iterdir()] == ["b.db3"]


def test_two_nodes_that_publish_one_transform_are_named(sample, tmp_path, refusal):
    def shifted(each, time, by):
        pose = rigid(translation=(0, by, 0)) @ sample.poses[sample.stamps.index(each.stamp)]
        stamp = each.stamp + time
        return Outgoing(stamp, "tf", transform_message(stamp, "map", {"base_link": pose}))

    both = [
        shifted(each, time, by)
        for each in link(sample, "map", "base_link")
        for time, by in ((-(10**7), 0), (10**7, 6))
    ]
    recorded(tmp_path / "b.db3", lidar(sample) + both)
    line = refusal("build_map", "--bag", tmp_path / "b.db3")
    assert "'map' to 'base_link' jumps back and forth" in line


@pytest.mark.parametrize("stuck_at", [0, 1234 * SECOND])
def test_stamps_that_do_not_advance_give_way_to_the_arrival(sample, tmp_path, caplog, stuck_at):
    messages = sample.messages()
    for each in messages:
        if each.topic in ("points", "image", "camera_info"):
            each.message.header = replace(each.message.header, stamp=header(stuck_at, "").stamp)
    found = recorded(tmp_path / "b.db3", messages)
    assert [reading.stamp for reading in found.images()] == sample.stamps
    assert_true_keyframes(keyframes(found), sample)
    assert caplog.text.count("so the time of arrival is used") == 2
