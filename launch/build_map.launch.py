"""The live map builder."""

from launch import Action, LaunchDescription

from cmpr_ros.nodes.launch_actions import our_node, scoped
from cmpr_ros.nodes.launching import arguments, parameters
from cmpr_ros.nodes.settings import MAP_BUILDER

TOPICS = ("points", "pose")


def nodes(given: dict[str, str]) -> list[Action]:
    node = our_node(
        "map_builder_node",
        "cmpr_map_builder",
        TOPICS,
        given,
        parameters=parameters(MAP_BUILDER, given),
        sigterm_timeout="120",  # It saves before it exits.
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return scoped(__file__, arguments(MAP_BUILDER, TOPICS), nodes)
