from dataclasses import replace

import numpy as np
import pytest
from support.bags import recorded
from support.stacks import clouds, link

import cmpr_ros
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.recordings.outgoing import odometry_message


@pytest.mark.parametrize("source", ["tf", "pose"])
def test_live_scans_give_the_map_of_build_map(robot, sample, tmp_path, source):
    recorded(tmp_path / "b.db3", sample.messages())
    offline = cmpr_ros.build_map(tmp_path / "b.db3", out=tmp_path / "offline")
    node = robot.start("map_builder_node", out=tmp_path / "live", spacing=3)
    assert not robot.call("/cmpr_map_builder/save").success
    for each in sample.messages("image", "camera_info"):
        if each.topic == "tf" and source == "pose":
            pose = sample.poses[sample.stamps.index(each.stamp)]
            each = replace(
                each, topic="pose", message=odometry_message(each.stamp, "map", "base_link", pose)
            )
        robot.send(each)
    robot.until(lambda: "keyframes" in node.output)
    robot.until(lambda: "saved 6 keyframes" in robot.call("/cmpr_map_builder/save").message)
    live = cmpr_ros.Map(tmp_path / "live")
    assert live.manifest.codes == offline.manifest.codes
    np.testing.assert_allclose(live.positions, offline.positions)
    node.stop()


def test_a_tilted_lidar_with_scans_in_the_world_frame(robot, sample, tmp_path):
    node = robot.start("map_builder_node", out=tmp_path / "live", base_frame="body")
    body = sample.scan.base_from_lidar @ from_euler(pitch=0.44)
    messages = link(sample, "camera_init", "body", lambda pose: pose @ body)
    messages += clouds(sample, "camera_init", lambda pose: pose @ sample.scan.base_from_lidar)
    for each in sorted(messages, key=lambda each: each.stamp):
        robot.send(each)
    robot.until(lambda: "keyframes" in node.output)
    robot.until(lambda: "saved 6 keyframes" in robot.call("/cmpr_map_builder/save").message)
    poses = list(map(cmpr_ros.Map(tmp_path / "live").pose, range(6)))
    np.testing.assert_allclose(poses, sample.poses @ sample.scan.base_from_lidar, atol=0.02)
    node.stop()


def test_stopping_saves(robot, sample, tmp_path):
    node = robot.start("map_builder_node")
    for each in sample.messages("image", "camera_info"):
        robot.send(each)
    robot.until(lambda: "keyframes" in node.output)
    node.stop()
    assert len(cmpr_ros.Map(tmp_path / ".ros/cmpr_ros/map")) == 6
