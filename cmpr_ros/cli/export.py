"""export"""

import argparse

from cmpr_ros.cli.main import command
from cmpr_ros.cli.options import inputs, path
from cmpr_ros.output import Output, require_safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=path, metavar="RUN", help="the --out folder of train")
    parser.add_argument(
        "--out", type=path, required=True, metavar="MODEL", help="the model's folder"
    )


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.training.export import MODEL, export
    from cmpr_ros.training.run import Run

    require_safe([Output("--out", args.out, MODEL)], inputs(args))
    export(Run.open(args.run), args.out)
    print("Next:", command("build_map", "--model", args.out, "--bag", "BAG"))
