"""train"""

import argparse
from dataclasses import replace

from cmpr_ros.cli.main import command
from cmpr_ros.cli.options import add_settings, inputs, path, settings
from cmpr_ros.output import Output, require_safe
from cmpr_ros.recordings.recording import RecordingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="a YAML file, or a name in config/train"
    )
    parser.add_argument(
        "--data", type=path, nargs="+", default=[], metavar="PATH", help="bags and dataset folders"
    )
    parser.add_argument(
        "--out",
        type=path,
        required=True,
        metavar="RUN",
        help="the run's folder; a second call resumes",
    )
    parser.add_argument("--steps", type=int, metavar="N", help="replaces the file's")
    parser.add_argument("--batch", type=int, metavar="N", help="replaces the file's")
    parser.add_argument(
        "--export", type=path, metavar="MODEL", help="export the model when training ends"
    )
    add_settings(
        parser,
        RecordingSettings,
        "reading the recordings",
        without=("odom_topic", "odom_frame", "depth_topic"),
    )


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.shipped import config_file, model_folder
    from cmpr_ros.training.config import read_config
    from cmpr_ros.training.export import MODEL, export
    from cmpr_ros.training.loop import is_first_rank, train
    from cmpr_ros.training.run import RUN, Run

    given = {
        name: getattr(args, name) for name in ("steps", "batch") if getattr(args, name) is not None
    }
    config = replace(read_config(config_file(args.config, "train")), **given)
    start = [model_folder(config.start_from)] if config.start_from else []
    outputs = [Output("--out", args.out, RUN), Output("--export", args.export, MODEL)]
    require_safe(outputs, [*inputs(args), *start])
    train(config, args.data, settings(args, RecordingSettings), args.out)
    if is_first_rank() and args.export:
        export(Run.open(args.out), args.export)
        print("Next:", command("build_map", "--model", args.export, "--bag", "BAG"))
    elif is_first_rank():
        print("Next:", command("export", args.out, "--out", "MODEL"))
