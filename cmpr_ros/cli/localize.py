"""localize"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext

from cmpr_ros.cli.options import add_recording, add_settings, inputs, options, path, settings
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import to_pose
from cmpr_ros.localization.results import Result
from cmpr_ros.localization.settings import LocalizerSettings
from cmpr_ros.output import Output, replacing, require_safe
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.result_files import FIXES, RESULTS, TUM_NUMBER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser, ("lidar_topic", "pose_topic", "map_frame", "poses", "origin"))
    parser.add_argument(
        "--image", type=path, nargs="+", metavar="FILE", help="image files, each treated alone"
    )
    parser.add_argument(
        "--fov", type=float, metavar="DEGREES", help="how wide --image sees, without --calibration"
    )
    parser.add_argument(
        "--out",
        type=path,
        metavar="FILE",
        help=".jsonl, or .tum for evo (default: standard output)",
    )
    add_settings(parser, LocalizerSettings, "localizer")
    add_settings(parser, ModelSettings, "model")


def run(args: argparse.Namespace) -> None:
    if bool(args.recording) == bool(args.image):
        raise InputError("give one of --bag, --dataset and --image")
    kind = FIXES if args.out and args.out.suffix == ".tum" else RESULTS
    require_safe([Output("--out", args.out, kind)], inputs(args))
    images = fixes = 0
    with replacing(args.out, kind) if args.out else nullcontext(sys.stdout) as stream:
        for result in _results(args):
            images, fixes = images + 1, fixes + (result.pose is not None)
            if kind is RESULTS:
                print(json.dumps(result.to_json()), file=stream)
            elif result.pose is not None:
                print(
                    "{}.{:09d}".format(*divmod(result.stamp, SECOND)),
                    *(format(value, TUM_NUMBER) for value in to_pose(result.pose)),
                    file=stream,
                )
    if args.out:
        print(f"{args.out}: a fix for {fixes} of {images} images")


def _results(args: argparse.Namespace) -> Iterator[Result]:
    from cmpr_ros.api import open_localizer
    from cmpr_ros.evaluation.streaming import localize_recording
    from cmpr_ros.recordings.calibration import read_image_file
    from cmpr_ros.recordings.discovery import open_recording

    localizer = open_localizer(**options(args, LocalizerSettings, ModelSettings))
    for file in args.image or ():
        yield localizer.locate(
            read_image_file(file, args.calibration, args.fov, args.rectification)
        )
    if args.recording:
        recording = open_recording(args.recording, settings(args, RecordingSettings))
        odometry = None if args.single else recording.odometry()
        yield from (answer.result for answer in localize_recording(localizer, recording, odometry))
