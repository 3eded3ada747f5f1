"""The localizer, with RViz and the replay of a bag on request."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from cmpr_ros.nodes.launching import arguments, parameters, remappings
from cmpr_ros.nodes.settings import LOCALIZER
from launch import Action, LaunchContext, LaunchDescription

TOPICS = ("image", "camera_info", "odom", "depth", "initialpose")
RVIZ_CONFIG = Path(__file__).absolute().parent.parent / "config/localize.rviz"


def nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    if given["bag"] and not given["use_sim_time"]:
        given["use_sim_time"] = "true"
    rviz = given["rviz"].lower() in ("true", "1")
    shared = {"package": "cmpr_ros", "output": "screen", "remappings": remappings(TOPICS, given)}
    actions = [
        Node(
            executable="localizer_node",
            parameters=parameters(LOCALIZER, given),
            on_exit=Shutdown(),
            **shared,
        )
    ]
    if given["bag"]:
        flags = [
            f"--{name.replace('_', '-')}={given[name]}"
            for name in ("bag", "base_frame", "calibration", "rectification")
            if given[name]
        ]
        flags += [
            f"--{name.replace('_', '-')}-topic={given[name]}" for name in TOPICS[:4] if given[name]
        ]
        actions.append(
            Node(
                executable="replay", arguments=flags, on_exit=None if rviz else Shutdown(), **shared
            )
        )
    if rviz:
        clock = {"use_sim_time": given["use_sim_time"].lower() == "true"}
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(RVIZ_CONFIG)],
                parameters=[clock],
            )
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    texts = {
        **arguments(LOCALIZER, TOPICS),
        "bag": "a bag to play through the node",
        "rviz": "true to start RViz",
    }
    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in texts.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
