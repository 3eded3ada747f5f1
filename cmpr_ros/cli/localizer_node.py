"""localizer_node"""

import argparse

from cmpr_ros.cli.options import describe_parameters
from cmpr_ros.nodes.settings import LOCALIZER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    describe_parameters(parser, LOCALIZER)


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.nodes.localizer_node import main

    main(args.ros_args)
