"""What both launch files are made of. Only `ros2 launch` imports this."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from launch.action import Action
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from cmpr_ros.nodes.launching import refuse_mistyped, remappings


def scoped(
    file: str, arguments: Mapping[str, str], nodes: Callable[[dict[str, str]], list[Action]]
) -> LaunchDescription:
    """Declare arguments, and start the nodes for their values.

    Outside a group, an empty default would stand in for that of every file included later.
    """

    def start(context: LaunchContext) -> list[Action]:
        refuse_mistyped(Path(file), arguments, sys.argv)
        return nodes({name: context.launch_configurations[name] for name in arguments})

    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in arguments.items()
    ]
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start)])])


def our_node(
    executable: str, name: str, topics: Sequence[str], given: Mapping[str, str], **more: Any
) -> Node:
    """One of this package's nodes, in whatever namespace the including file has pushed.

    Without a full name, launch files the arguments under `/**`, where they lose to the node's own
    section of a parameter file.
    """
    return Node(
        package="cmpr_ros",
        executable=executable,
        name=name,
        namespace="",
        output="screen",
        remappings=remappings(topics, given),
        **more,
    )
