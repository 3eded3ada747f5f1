"""The live map builder."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from cmpr_ros.nodes.launching import arguments, parameters, remappings
from cmpr_ros.nodes.settings import MAP_BUILDER
from launch import Action, LaunchContext, LaunchDescription

TOPICS = ("points", "pose")


def nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    node = Node(
        package="cmpr_ros",
        executable="map_builder_node",
        output="screen",
        parameters=parameters(MAP_BUILDER, given),
        remappings=remappings(TOPICS, given),
        sigterm_timeout="120",  # It saves before it exits.
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    texts = arguments(MAP_BUILDER, TOPICS)
    declared = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in texts.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
