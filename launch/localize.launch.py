"""The localizer, with RViz and the replay of a bag on request."""

from pathlib import Path

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchDescription
from launch.actions import Shutdown
from launch_ros.actions import Node

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.launch_actions import our_node, scoped
from cmpr_ros.nodes.launching import arguments, parameters, remappings, replay_flags, switch
from cmpr_ros.nodes.settings import LOCALIZER

TOPICS = ("image", "camera_info", "odom", "depth", "initialpose")
RVIZ_CONFIG = Path(__file__).absolute().parent.parent / "config/localize.rviz"


def nodes(given: dict[str, str]) -> list[Action]:
    if given["bag"]:
        given["use_sim_time"] = given["use_sim_time"] or "true"
        # A score must not depend on the run before, and a bag is not where the robot stands.
        given["keep_last_fix"] = given["keep_last_fix"] or "false"
    rviz = switch("rviz", given)
    if rviz and "rviz2" not in get_packages_with_prefixes():
        raise InputError("rviz:=true needs the ROS package rviz2, which is not installed")
    values = parameters(LOCALIZER, given)
    actions = [
        our_node(
            "localizer_node", "cmpr_localizer", TOPICS, given, parameters=values, on_exit=Shutdown()
        )
    ]
    if given["bag"]:
        flags, ending = replay_flags(given), None if rviz else Shutdown()
        actions.append(
            our_node("replay", "cmpr_replay", TOPICS, given, arguments=flags, on_exit=ending)
        )
    if rviz:
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(RVIZ_CONFIG)],
                parameters=[{"use_sim_time": switch("use_sim_time", given)}],
                remappings=[
                    *remappings((), given),
                    ("/initialpose", given["initialpose"] or "initialpose"),
                ],
            )
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    own = {"bag": "a bag to play through the node", "rviz": "true to start RViz"}
    return scoped(__file__, arguments(LOCALIZER, TOPICS) | own, nodes)
