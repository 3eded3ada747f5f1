"""make_bag"""

import argparse

from cmpr_ros.cli.main import command
from cmpr_ros.cli.options import add_recording, inputs, path, settings
from cmpr_ros.errors import InputError
from cmpr_ros.output import Output, require_safe
from cmpr_ros.recordings.recording import RecordingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser, required=True)
    parser.add_argument(
        "--out", type=path, required=True, metavar="BAG", help="a .db3 or .mcap file, or a folder"
    )


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cmpr_ros.recordings.bag_writer import CONVERTED_BAG, write_bag
    from cmpr_ros.recordings.discovery import open_recording
    from cmpr_ros.recordings.outgoing import loaded_ahead, outgoing

    recording = open_recording(args.recording, settings(args, RecordingSettings))
    require_safe([Output("--out", args.out, CONVERTED_BAG)], [*inputs(args), recording.path])
    counts, lacking = {}, []
    for name, count in (("images", recording.image_count), ("scans", recording.scan_count)):
        try:
            counts[name] = count()
        except InputError as error:
            lacking.append(str(error))
    if not counts:
        raise InputError(lacking[0])
    images = loaded_ahead(recording.images()) if "images" in counts else ()
    scans, poses = recording.scans() if "scans" in counts else (), recording.poses_if_any()
    cameras = recording.cameras() if "images" in counts else ()
    messages = outgoing(images, scans, poses, base=args.base_frame, cameras=cameras)
    write_bag(args.out, tqdm(messages, args.out.name, unit=" messages", disable=None))
    held = ", ".join(f"{count} {name}" for name, count in counts.items())
    print(*lacking, f"{args.out}: {held}, {'with' if poses else 'without'} poses", sep="\n")
    print("Next:", command("build_map", "--bag", args.out, *([] if poses else ["--odometry"])))
