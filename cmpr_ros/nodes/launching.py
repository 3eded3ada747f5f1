"""Launch arguments from a node's parameters. An empty one changes nothing.

`ros2 launch` runs under the system's Python. So this module, and all that it imports, may use
only what ROS brings, which includes NumPy and PyYAML.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field
from pathlib import Path
from typing import Any

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.settings import Parameters, parameter_fields
from cmpr_ros.settings import refuse_unknown, split_settings

TRANSFORMS = {"tf": "/tf", "tf_static": "/tf_static"}
OF_LAUNCH_ITSELF = (
    "emulate_tty",
    "launch-prefix",
    "launch-prefix-filter",
    "ros_namespace",
    "sigkill_timeout",
    "sigterm_timeout",
)
SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0", ""), False),
}


def arguments(node: Parameters, topics: Sequence[str]) -> dict[str, str]:
    """Each argument's description."""
    return {
        **{f.name: _description(f) for f in parameter_fields(node)},
        **{topic: f"the topic to use for '{topic}'" for topic in topics},
        **{name: f"the topic to use for '{topic}'" for name, topic in TRANSFORMS.items()},
        "use_sim_time": "true to follow /clock",
        "params_file": "a YAML file of parameters, which these arguments override",
    }


def refuse_mistyped(file: Path, known: Collection[str], argv: Sequence[str]) -> None:
    """Check the arguments of a `ros2 launch` command that names this very file.

    Those of a file that includes it are not ours to judge, and launch hands us them all.
    """
    words = [word for word in argv if ":=" not in word]
    by_name = "cmpr_ros" in words and file.name in words
    if by_name or any(Path(word).resolve() == file.resolve() for word in words):
        names = [word.partition(":=")[0] for word in argv if ":=" in word and word[0] != "-"]
        refuse_unknown([name for name in names if name not in OF_LAUNCH_ITSELF], known, file.name)


def switch(name: str, given: Mapping[str, str]) -> bool:
    """An argument that is true or false."""
    if (value := SWITCHES.get(given[name].lower())) is None:
        raise InputError(f"{name} is '{given[name]}'; it must be true or false")
    return value


def parameters(node: Parameters, given: Mapping[str, str]) -> list[str | dict[str, object]]:
    """The parameter file, then the arguments that were given, checked before anything starts."""
    texts = {f.name: _value(f, given) for f in parameter_fields(node) if given[f.name]}
    values = {
        name: list(value or [""]) if isinstance(value, tuple) else value  # ROS has no empty list.
        for settings in split_settings(texts, "launch argument", *node)
        for name, value in vars(settings).items()
        if name in texts
    }
    if given["use_sim_time"]:
        values["use_sim_time"] = switch("use_sim_time", given)
    if not given["params_file"]:
        return [values]
    if not (file := Path(given["params_file"]).expanduser()).is_file():
        raise InputError(f"params_file: {file} does not exist")  # Launch would only warn.
    return [str(file), values]


def remappings(topics: Sequence[str], given: Mapping[str, str]) -> list[tuple[str, str]]:
    """The topics that were given. If not, camera_info lies beside image, and tf_static by tf."""
    topic_of = {topic: topic for topic in topics} | TRANSFORMS
    names = {topic: given[name] for name, topic in topic_of.items() if given[name]}
    if "image" in names:
        names.setdefault("camera_info", beside(names["image"], "camera_info"))
    if "/tf" in names:
        names.setdefault("/tf_static", beside(names["/tf"], "tf_static"))
    return list(names.items())


def replay_flags(given: Mapping[str, str]) -> list[str]:
    """The arguments that also say how to read the bag."""
    flags = {name: name for name in ("bag", "base_frame", "calibration", "rectification")}
    flags |= {name: f"{name}_topic" for name in ("image", "camera_info", "odom", "depth")}
    pairs = [(flag, given[name]) for name, flag in flags.items() if given[name]]
    if not given["image"]:
        pairs += [("image_topic", topic) for topic in _items(given["image_topic"])]
    return [f"--{flag.replace('_', '-')}={value}" for flag, value in pairs]


def beside(topic: str, name: str) -> str:
    """A name in a topic's namespace. A compressed image counts as its raw one."""
    namespace, slash, _ = topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}{name}"


def _value(field: Field[Any], given: Mapping[str, str]) -> object:
    if isinstance(field.default, bool):
        return switch(field.name, given)
    return _items(given[field.name]) if isinstance(field.default, tuple) else given[field.name]


def _items(text: str) -> list[str]:
    """Of a list with commas, in brackets or not."""
    return re.findall(r"""[^][,\s'"]+""", text)


def _description(field: Field[Any]) -> str:
    if isinstance(field.default, tuple):
        return f"{field.metadata['doc']}; several with commas between them"
    return f"{field.metadata['doc']}; if empty, {field.default!r}"
