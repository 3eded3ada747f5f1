"""Command-line options from settings classes."""

import argparse
import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from cmpr_ros.nodes.settings import Parameters, parameter_fields
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.shipped import model_folder

T = TypeVar("T")
INPUTS = ("recording", "dataset", "data", "path", "image", "run", "poses", "calibration", "map")
"""The arguments, of any verb, that name something to read."""


def path(text: str) -> Path:
    """A path argument."""
    return Path(text).expanduser()


def add_settings(
    parser: argparse.ArgumentParser, cls: Any, title: str, without: Collection[str] = ()
) -> None:
    """A flag for each field."""
    group = parser.add_argument_group(title)
    for field in dataclasses.fields(cls):
        flag, doc, default = (
            "--" + field.name.replace("_", "-"),
            field.metadata["doc"],
            field.default,
        )
        if field.name in without:
            continue
        metavar = None if field.metadata["choices"] else field.name.rpartition("_")[2].upper()
        if isinstance(default, bool):
            group.add_argument(flag, action="store_true", help=doc)
        elif isinstance(default, tuple):
            text = f"{doc}; may be repeated"
            group.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
        else:
            choices, shown = (
                field.metadata["choices"] or None,
                f" (default: {default})" * bool(default),
            )
            group.add_argument(
                flag,
                type=type(default),
                default=default,
                choices=choices,
                metavar=metavar,
                help=doc + shown,
            )


def options(args: argparse.Namespace, *classes: Any) -> dict[str, Any]:
    """The values that belong to some settings classes."""
    names = [field.name for cls in classes for field in dataclasses.fields(cls)]
    given = {name: getattr(args, name) for name in names if hasattr(args, name)}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}


def settings(args: argparse.Namespace, cls: type[T]) -> T:
    """One settings class, from its flags."""
    return cls(**options(args, cls))


def inputs(args: argparse.Namespace) -> list[Path]:
    """The files and folders that a command was told to read."""
    given = [getattr(args, name, None) or [] for name in INPUTS]
    found = [path(v) for each in given for v in (each if isinstance(each, list) else [each])]
    return [*found, model_folder(args.model)] if hasattr(args, "model") else found


def add_recording(
    parser: argparse.ArgumentParser, without: Collection[str] = (), **how: Any
) -> None:
    """--bag or --dataset, and how to read it."""
    text = "a ROS bag, or a KITTI, KITTI-360 or Boreas folder"
    parser.add_argument(
        "--bag", "--dataset", dest="recording", type=path, metavar="PATH", help=text, **how
    )
    add_settings(
        parser,
        RecordingSettings,
        "reading a recording (found without these when there is one choice)",
        without,
    )


def describe_parameters(parser: argparse.ArgumentParser, parameters: Parameters) -> None:
    """A node takes no flags, so its help lists its parameters."""
    lines = [
        f"  {f.name:<21}{f.metadata['doc']} (default: {f.default!r})"
        for f in parameter_fields(parameters)
    ]
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(["parameters, given as --ros-args -p NAME:=VALUE:", *lines])
