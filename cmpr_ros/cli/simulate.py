"""simulate"""

import argparse

from cmpr_ros.cli.options import add_settings, path, settings
from cmpr_ros.output import Output, require_safe
from cmpr_ros.simulation.settings import PassSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=path, required=True, metavar="BAG", help="a .db3 or .mcap file, or a folder"
    )
    add_settings(parser, PassSettings, "the town and the pass")


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.recordings.bag_writer import SIMULATED_BAG
    from cmpr_ros.simulation.drive import SimulatedDrive

    require_safe([Output("--out", args.out, SIMULATED_BAG)])
    drive = SimulatedDrive(settings(args, PassSettings))
    drive.write(args.out)
    print(f"{args.out}: {drive.name}; {drive.image_count()} images, {drive.scan_count()} scans")
