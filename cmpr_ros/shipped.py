"""The files that come with the package."""

import sys
from pathlib import Path

from cmpr_ros.errors import InputError
from cmpr_ros.settings import refuse_unknown


def shipped(name: str) -> Path:
    """A file or folder that comes with the package, in a checkout or an install."""
    package = Path(__file__).resolve().parent
    places = [package.parent, *(p / "share/cmpr_ros" for p in (*package.parents, Path(sys.prefix)))]
    for place in places:
        if (place / "package.xml").exists() and (place / name).exists():
            return place / name
    raise InputError(f"this install of cmpr_ros lacks {name}; install it again")


def model_folder(name: str | Path) -> Path:
    """The folder of a model. No name, or 'default', means the shipped one."""
    return shipped("models/default") if name in ("", "default") else Path(name).expanduser()


def config_file(name: str, kind: str) -> Path:
    """A YAML file by its path, or a shipped one of a kind by its bare name."""
    if (path := Path(name).expanduser()).suffix or len(path.parts) > 1:
        return path
    known = {file.stem: file for file in shipped(f"config/{kind}").glob("*.yaml")}
    refuse_unknown([name], known, "--config")
    return known[name]
