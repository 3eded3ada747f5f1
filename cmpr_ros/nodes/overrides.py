"""Telling a mistyped parameter from one that is meant for another node."""

import difflib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from cmpr_ros.settings import refuse_unknown

ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
LIKENESS = 0.75
"""From here on, a name counts as a slip of one of ours. One wrong letter in four is just that."""


def ignored_overrides(
    given: Iterable[str], known: Collection[str], node: str, argv: Sequence[str]
) -> list[str]:
    """Refuse the unknown names that are surely meant for this node, and warn of doubtful ones.

    A file's `/**` section is for every node. So is a launch file's `SetParameter`, which
    arrives as `-p`, just as a user's own value does.
    """
    sections = [
        section
        for flag, file in itertools.pairwise(argv)
        if flag == "--params-file"
        for section in _sections(yaml.load(Path(file).read_bytes(), yaml.BaseLoader))
    ]
    warnings = []
    for name in given:
        if name in known or name.startswith(ROS_PARAMETERS):
            continue
        readers = {reader for reader, groups in sections if _group(name) in groups}
        shared = bool(readers & {"*", "**"})
        alike = difflib.get_close_matches(name, known, n=1, cutoff=LIKENESS)
        if node in readers or (alike and not shared):
            refuse_unknown([name], known, node)
        if alike or not shared:
            hint = f"; did you mean '{alike[0]}'?" if alike else ", which this node does not have"
            warnings.append(f"ignored the parameter '{name}'{hint}")
    return warnings


def _sections(tree: Any, reader: str = "") -> Iterator[tuple[str, set[str]]]:
    """For each `ros__parameters` of a file: the node's name or wildcard, and the top keys."""
    for key, content in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters":
            yield reader, {_group(name) for name in content}
        else:
            yield from _sections(content, key.rpartition("/")[2])


def _group(name: str) -> str:
    return name.partition(".")[0]
