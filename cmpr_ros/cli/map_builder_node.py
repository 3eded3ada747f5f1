"""map_builder_node"""

import argparse

from cmpr_ros.cli.options import describe_parameters
from cmpr_ros.nodes.settings import MAP_BUILDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    describe_parameters(parser, MAP_BUILDER)


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.nodes.map_builder_node import main

    main(args.ros_args)
