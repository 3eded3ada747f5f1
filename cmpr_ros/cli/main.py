"""Finding a verb's module, and turning errors into one line.

A verb's module has `add_arguments` and `run`. It imports what is slow inside `run`.
"""

import argparse
import importlib
import io
import logging
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from cmpr_ros import __version__
from cmpr_ros.errors import InputError
from cmpr_ros.file_names import printable

VERBS = {
    "demo": "map a simulated town, and localize a second pass in it",
    "build_map": "build, grow, merge or re-encode a map",
    "localize": "localize a recording's images, or one image file",
    "evaluate": "compare localization with a recording's poses",
    "inspect": "describe and check a bag, dataset, map or model",
    "make_bag": "turn a dataset folder into a bag",
    "simulate": "write a pass around a simulated town as a bag",
    "replay": "play a recording to the live node, and score its answers",
    "localizer_node": "the ROS 2 node that localizes a camera",
    "map_builder_node": "the ROS 2 node that maps live scans",
    "train": "train or fine-tune a model",
    "export": "turn a training run into a model folder",
    "protocol": "measure a model under a paper's protocol",
}
EXTRAS = {
    "rclpy": "ROS 2; source your ROS setup file first",
    **dict.fromkeys(
        ("torch", "timm", "onnx", "onnxscript", "tensorboard"),
        "the 'train' extra: pip install '.[train]'",
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the verb that is the first argument."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if argv and argv[0] in VERBS:
        return run_verb(argv[0], argv[1:])
    verbs = "\n".join(f"  {verb:<18}{text}" for verb, text in VERBS.items())
    parser = argparse.ArgumentParser(
        "python -m cmpr_ros",
        description=f"Where a robot is in a LiDAR map, from one camera.\n\n{verbs}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("verb", choices=VERBS, metavar="VERB", help="add --help for its options")
    parser.add_argument("--version", action="version", version=__version__)
    parser.parse_args(argv or ["--help"])
    return 2


def script() -> int:
    """The entry point of `ros2 run cmpr_ros VERB`, whose script is named after the verb."""
    return run_verb(Path(sys.argv[0]).name, sys.argv[1:])


def parser_of(verb: str) -> argparse.ArgumentParser:
    """A verb's options."""
    parser = argparse.ArgumentParser(command(verb), description=VERBS[verb], allow_abbrev=False)
    importlib.import_module(f"cmpr_ros.cli.{verb}").add_arguments(parser)
    return parser


def run_verb(verb: str, argv: list[str]) -> int:
    """Parse, run, and give the exit status."""
    # Products here are small, and a pool of waiting BLAS threads would slow the model down.
    if verb not in ("train", "export", "protocol"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file's name need not be UTF-8.
            stream.reconfigure(errors="backslashreplace")
    own = argv.index("--ros-args") if "--ros-args" in argv else len(argv)
    # Before Python 3.14, argparse takes a list of numbers that starts with a minus for an option.
    words = [f" {word}" if re.fullmatch(r"-[\d.]+,.*", word) else word for word in argv[:own]]
    args = parser_of(verb).parse_args(words, argparse.Namespace(ros_args=argv[own:]))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cmpr_ros").setLevel(logging.INFO)
    try:
        if odd := [word for word in args.ros_args if printable(word) != word]:
            raise InputError(f"--ros-args: ROS takes only UTF-8, not {odd[0]}; rename or link it")
        importlib.import_module(f"cmpr_ros.cli.{verb}").run(args)
    except InputError as error:
        problem = str(error)
    except OSError as error:
        problem = (
            f"{error.filename}: {error.strerror}"
            if error.filename
            else str(error.strerror or error)
        )
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        problem = (
            f"{verb} needs {EXTRAS.get(package, f'the Python package {package}; see the README')}"
        )
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    else:
        return 0
    print("error:", *problem.splitlines(), file=sys.stderr)
    return 1


def command(verb: str, *arguments: object) -> str:
    """A command to paste, started the way that this one was."""
    through_ros = Path(sys.argv[0]).parent.parts[-2:] == ("lib", "cmpr_ros")
    start = ["ros2", "run"] if through_ros else ["python", "-m"]
    return shlex.join([*start, "cmpr_ros", verb, *map(str, arguments)])
