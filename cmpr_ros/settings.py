"""Settings as frozen dataclasses, from which flags, ROS parameters and YAML files all derive."""

import dataclasses
import difflib
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml

from cmpr_ros.errors import InputError

T = TypeVar("T")


def setting(default: T, doc: str, *, choices: Iterable[T] = (), above: float | None = None) -> T:
    """Declare a field with its help text and its allowed values."""
    metadata = {"doc": doc, "choices": tuple(choices), "above": above}
    return dataclasses.field(default=default, metadata=metadata)


class Checked:
    """Base of settings classes: refuses values outside what `setting` declared."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(typing.cast(Any, self)):
            value = getattr(self, field.name)
            choices, above = field.metadata.get("choices"), field.metadata.get("above")
            if choices and value not in choices:
                raise InputError(f"{field.name} is '{value}'; use one of {', '.join(choices)}")
            if above is not None and not above < value < float("inf"):
                raise InputError(f"{field.name} is {value}; it must be a number above {above:g}")


def refuse_unknown(names: Iterable[str], known: Iterable[str], where: str) -> None:
    """Raise for the first name that is not known, offering the nearest one that is."""
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise InputError(f"{where}: unknown setting '{name}'; did you mean '{nearest}'?")


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        with path.open("rb") as stream:
            content = yaml.safe_load(stream)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'name: value' lines")
    return content


def from_mapping(cls: type[T], values: Mapping[str, Any], where: str) -> T:
    """Build a dataclass, and those nested in it, from parsed YAML or JSON."""
    hints = typing.get_type_hints(cls)
    refuse_unknown(values, hints, where)
    for field in dataclasses.fields(typing.cast(Any, cls)):
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in values:
            raise InputError(f"{where}: '{field.name}' is missing")
    return cls(**{name: _convert(hints[name], v, f"{where}: {name}") for name, v in values.items()})


def split_settings(values: Mapping[str, Any], where: str, *classes: type) -> list[Any]:
    """One instance of each settings class, from a flat mapping of all their fields."""
    names = [[field.name for field in dataclasses.fields(cls)] for cls in classes]
    refuse_unknown(values, [name for own in names for name in own], where)
    return [
        from_mapping(cls, {name: values[name] for name in own if name in values}, where)
        for cls, own in zip(classes, names, strict=True)
    ]


def _convert(kind: Any, value: Any, where: str) -> Any:
    options = typing.get_args(kind)
    if type(None) in options:
        return None if value is None else _convert(options[0], value, where)
    if typing.get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(options[0], item, where) for item in items)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        if not isinstance(value, Mapping):
            raise InputError(f"{where} must hold 'name: value' lines")
        return from_mapping(kind, value, where)
    if kind in (int, float) and not isinstance(value, bool):
        try:  # YAML reads 1e-3 as text.
            number = value if isinstance(value, int) else float(value)
            if kind is float or number == int(number):
                return kind(number)
        except (TypeError, ValueError, OverflowError):
            pass
    elif kind is str and isinstance(value, Path):
        return str(value)
    elif type(value) is kind:
        return value
    expected = {int: "a whole number", float: "a number", bool: "true or false", str: "quoted text"}
    raise InputError(f"{where} is {value!r}; it must be {expected[kind]}")
