"""Launch arguments from a node's parameters. An empty one changes nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.settings import Parameters, parameter_fields


def arguments(node: Parameters, topics: Sequence[str]) -> dict[str, str]:
    """Each argument's description."""
    return {
        **{f.name: f"{f.metadata['doc']}; if empty, {f.default!r}" for f in parameter_fields(node)},
        **{topic: f"the topic to use for '{topic}'" for topic in topics},
        "use_sim_time": "true to follow /clock",
        "params_file": "a YAML file of parameters, which these arguments override",
    }


def parameters(node: Parameters, given: Mapping[str, str]) -> list[str | dict[str, object]]:
    """The parameter file, then the arguments that were given."""
    defaults = {f.name: f.default for f in parameter_fields(node)} | {"use_sim_time": False}
    values: dict[str, object] = {
        name: given[name] if isinstance(default, str) else yaml.safe_load(given[name])
        for name, default in defaults.items()
        if given[name]
    }
    if not given["params_file"]:
        return [values]
    if not (file := Path(given["params_file"]).expanduser()).is_file():
        raise InputError(f"params_file: {file} does not exist")  # Launch would only warn.
    return [str(file), values]


def remappings(topics: Sequence[str], given: Mapping[str, str]) -> list[tuple[str, str]]:
    """The topics that were given. Unless it is one of them, camera_info lies beside the image."""
    names = {topic: given[topic] for topic in topics if given[topic]}
    if "image" in names:
        camera = names["image"].removesuffix("/compressed").rpartition("/")
        names.setdefault("camera_info", f"{camera[0]}{camera[1]}camera_info")
    return list(names.items())
