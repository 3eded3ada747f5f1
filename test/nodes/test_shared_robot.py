"""The nodes among others: in a namespace, and with a parameter file for the whole robot."""

import pytest
from tf2_msgs.msg import TFMessage

SHARED_FILE = """
/**:
  ros__parameters:
    base_frame_id: base
    wheel: {radius: 0.1}
    spacing: 2.0
amcl:
  ros__parameters: {max_beams: 60}
"""


def start_builder(robot, *ros_args):
    return robot.start("map_builder_node", "--ros-args", *ros_args, out="yard")


def test_other_nodes_parameters_do_no_harm(robot, tmp_path):
    (tmp_path / "robot.yaml").write_text(SHARED_FILE)
    node = start_builder(robot, "--params-file", "robot.yaml", "-p", "wheel_base:=2.0")
    robot.until(lambda: "ready" in node.output or node.process.poll())
    assert "'base_frame_id'; did you mean 'base_frame'?" in node.output
    assert "ignored the parameter 'wheel_base'" in node.output
    assert "radius" not in node.output
    node.stop()


@pytest.mark.parametrize("section", ["cmpr_map_builder", "/**/cmpr_map_builder"])
def test_an_unknown_parameter_in_the_nodes_own_section_is_refused(robot, tmp_path, section):
    own = f"{section}:\n  ros__parameters: {{distance: 2.0}}\n"
    (tmp_path / "robot.yaml").write_text(SHARED_FILE + own)
    node = start_builder(robot, "--params-file", "robot.yaml")
    assert node.process.wait(60) == 1
    (line,) = node.output.splitlines()
    assert "unknown setting 'distance'" in line


def test_a_namespaced_robots_transforms_are_read(robot):
    own = [
        robot.node.create_publisher(TFMessage, f"/one/{name}", 1) for name in ("tf", "tf_static")
    ]
    other = robot.node.create_publisher(TFMessage, "/tf", 1)
    start_builder(robot, "-r", "__ns:=/one", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static")
    robot.until(lambda: all(publisher.get_subscription_count() for publisher in own))
    assert other.get_subscription_count() == 0
