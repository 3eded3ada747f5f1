"""replay"""

import argparse
import json

from cmpr_ros.cli.options import add_recording, inputs, path, settings
from cmpr_ros.errors import InputError
from cmpr_ros.output import Output, replacing, require_safe
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.result_files import REPLAY_SCORES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser, required=True)
    parser.add_argument(
        "--node", default="cmpr_localizer", help="the localizer's name (default: cmpr_localizer)"
    )
    parser.add_argument(
        "--rate", type=float, default=1.0, help="times the recorded speed; 0 waits for each answer"
    )
    parser.add_argument("--json", type=path, metavar="FILE", help="write the figures as JSON")


def run(args: argparse.Namespace) -> None:
    require_safe([Output("--json", args.json, REPLAY_SCORES)], inputs(args))
    from cmpr_ros.evaluation.replay_score import score
    from cmpr_ros.nodes.replay import replay
    from cmpr_ros.recordings.discovery import open_recording

    if not args.rate >= 0:
        raise InputError(f"--rate is {args.rate}; it must be 0 or more")
    recording = open_recording(args.recording, settings(args, RecordingSettings))
    lines, data = score(replay(recording, args.node, args.rate, args.ros_args), recording)
    print(*lines, sep="\n")
    if args.json:
        with replacing(args.json, REPLAY_SCORES) as stream:
            json.dump(data, stream, indent=1)
