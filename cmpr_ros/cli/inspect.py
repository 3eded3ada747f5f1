"""inspect"""

import argparse
import tempfile
from pathlib import Path

from cmpr_ros.cli.options import add_settings, inputs, path, settings
from cmpr_ros.errors import InputError
from cmpr_ros.output import Output, require_safe
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.shipped import model_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=path, help="a bag, dataset, map or model; 'default' for the shipped model"
    )
    parser.add_argument(
        "--picture",
        type=path,
        metavar="FILE",
        help="where to draw a scan on its image (default: a temporary file)",
    )
    add_settings(parser, RecordingSettings, "reading a recording")


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.encoding import manifest as model_manifest
    from cmpr_ros.evaluation import inspection
    from cmpr_ros.evaluation.picture_file import PICTURE, write_picture
    from cmpr_ros.mapping import manifest as map_manifest
    from cmpr_ros.recordings.discovery import find_recordings

    require_safe([Output("--picture", args.picture, PICTURE)], inputs(args))
    target = args.path if args.path.exists() else model_folder(str(args.path))
    if (target / map_manifest.MANIFEST).exists():
        print(*inspection.describe_map(target), sep="\n")
        return
    if (target / model_manifest.MANIFEST).exists():
        print(*inspection.describe_model(target), sep="\n")
        return
    recording, *others = find_recordings(target, settings(args, RecordingSettings))
    if others:
        print(
            "recordings; pick one with --sequence:",
            *(r.name for r in (recording, *others)),
            sep="\n  ",
        )
        return
    found = inspection.Inspection(recording)
    print(*found.lines, *(f"PROBLEM with {problem}" for problem in found.problems), sep="\n")
    if found.picture is not None:
        file = args.picture or Path(tempfile.mkdtemp(prefix="cmpr_ros_"), "scan_on_image.png")
        write_picture(file, found.picture)
        print(f"picture: {file}; the coloured points should lie on what they hit")
    if not found.usable:
        raise InputError(f"{recording.path} can be neither mapped nor localized as it is")
