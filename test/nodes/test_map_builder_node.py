from dataclasses import replace

import numpy as np
import pytest
from support.bags import recorded

import cmpr_ros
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


def test_stopping_saves(robot, sample, tmp_path):
    node = robot.start("map_builder_node")
    for each in sample.messages("image", "camera_info"):
        robot.send(each)
    robot.until(lambda: "keyframes" in node.output)
    node.stop()
    assert len(cmpr_ros.Map(tmp_path / ".ros/cmpr_ros/map")) == 6
