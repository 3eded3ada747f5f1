"""evaluate"""

import argparse

from cmpr_ros.cli.options import add_recording, add_settings, inputs, options, path, settings
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.localization.settings import LocalizerSettings
from cmpr_ros.output import Output, require_safe
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.result_files import REPORT, SCORES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser, required=True)
    parser.add_argument("--json", type=path, metavar="FILE", help="write the figures as JSON")
    parser.add_argument(
        "--report", type=path, metavar="FILE", help="write an HTML page of charts and examples"
    )
    add_settings(parser, LocalizerSettings, "localizer", without=("top_k",))
    add_settings(parser, ModelSettings, "model")


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.api import open_localizer
    from cmpr_ros.evaluation.evaluating import evaluate
    from cmpr_ros.recordings.discovery import open_recording

    outputs = [Output("--json", args.json, SCORES), Output("--report", args.report, REPORT)]
    require_safe(outputs, inputs(args))
    localizer = open_localizer(**options(args, LocalizerSettings, ModelSettings))
    recording = open_recording(args.recording, settings(args, RecordingSettings))
    print(evaluate(localizer, recording, args.json, args.report))
    if args.report:
        print(f"\nReport: {args.report.absolute()}")
