"""build_map"""

import argparse
import shlex
import time
from typing import Any

from cmpr_ros.cli.main import command
from cmpr_ros.cli.options import add_recording, add_settings, options, path
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.mapping.settings import DEFAULT_MAP, MapSettings
from cmpr_ros.recordings.recording import CAMERA_SETTINGS, RecordingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add_recording(parser, CAMERA_SETTINGS, **several)
    parser.add_argument(
        "--from-map", type=path, metavar="MAP", help="maps to merge or re-encode", **several
    )
    parser.add_argument("--append", action="store_true", help="keep what the map at --out holds")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--odometry", action="store_true", help="estimate the poses from the scans")
    how.add_argument(
        "--ray", metavar="ADDRESS", help="map each recording on a worker of a Ray cluster"
    )
    add_settings(parser, MapSettings, "map")
    add_settings(parser, ModelSettings, "model")


def run(args: argparse.Namespace) -> None:
    if not (args.recording or args.from_map):
        raise InputError("give --bag, --dataset or --from-map")
    from cmpr_ros.api import build_map
    from cmpr_ros.evaluation.inspection import summary

    start = time.monotonic()
    stored = build_map(
        *args.recording,
        from_map=args.from_map,
        append=args.append,
        odometry=args.odometry,
        ray=args.ray or "",
        **options(args, MapSettings, ModelSettings, RecordingSettings),
    )
    print(f"{stored.folder}: {summary(stored)}, built in {time.monotonic() - start:.1f} s")
    chosen = {
        "map": "" if args.out == DEFAULT_MAP else stored.folder,
        "model": args.model and path(args.model).absolute(),
    }
    given = {name: value for name, value in chosen.items() if value}
    flags = [word for name, value in given.items() for word in (f"--{name}", value)]
    launch = [
        "ros2",
        "launch",
        "cmpr_ros",
        "localize.launch.py",
        *(f"{k}:={v}" for k, v in given.items()),
    ]
    print(
        "Next, on a recording:", command("localize", *flags, "--bag", "BAG", "--out", "poses.jsonl")
    )
    print("or live:", shlex.join(launch))
