"""The syntaxes that calibration tools write, as plain mappings."""

import re
from pathlib import Path
from typing import Any

import cv2
import yaml

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.tables import read_lines


def read_mapping(path: Path) -> dict[str, Any]:
    """YAML or JSON, the first message of `ros2 topic echo`, OpenCV's FileStorage, or ROS's INI."""
    text = "\n".join(read_lines(path)).strip() + "\n"
    try:
        if text.startswith(("%YAML:", "<")) or "!!opencv-" in text:
            head = "" if text.startswith(("%YAML", "<")) else "%YAML:1.0\n"
            storage = cv2.FileStorage(head + text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            content = _plain(storage.root())
        elif re.search(r"^\s*\[image\]", text, re.MULTILINE):
            if text.count("[image]") > 1:
                raise InputError(f"{path} holds a stereo pair; give left.yaml or right.yaml")
            content = _ini(text)
        else:
            content = next(yaml.safe_load_all(text), None)
    except (yaml.YAMLError, cv2.error, SystemError) as error:
        problem = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"{path} is not valid YAML, JSON or OpenCV XML: {problem}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold 'name: value' lines")
    return content


def _plain(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_plain(node.at(i)) for i in range(node.size())]
    return node.string() if node.isString() else node.real()


def _ini(text: str) -> dict[str, Any]:
    """Each name is on a line of its own, above its numbers."""
    entries = re.findall(r"^\s*([a-z ]+)\n([-+\d\s.eE]+)$", text, re.MULTILINE)
    return {name.strip(): numbers.split() for name, numbers in entries}
