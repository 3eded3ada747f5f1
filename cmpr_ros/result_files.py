"""The kinds of text file that the commands write, and how each is known by its content."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from cmpr_ros.output import Kind

HEAD = 1 << 20
"""Characters that a file is judged by."""
TUM_NUMBER = "+.16e"
"""Exact, and with a sign that other tools leave out: this tells fixes from true poses."""
TUM_ROW = re.compile(r"-?\d+\.\d{9}( [+-]\d\.\d{16}e[+-]\d+){7}")
UNMARKED_TUM_ROW = re.compile(r"-?\d+\.\d{9}( \S+){7}")


def _text(name: str, is_ours: Callable[[Path], bool]) -> Kind:
    """Named like data, a result would be read as part of the bag or dataset that it lies in."""
    return Kind(
        name,
        is_ours,
        suffixes=r"(?!\.(db3|mcap|bag|zstd|png|jpg|yaml)$).*",
        advice="it is text, and that ending is an input's",
    )


def _head(path: Path) -> str:
    with path.open(encoding="utf-8") as stream:
        return stream.read(HEAD) + stream.readline(HEAD)


def _has_keys(text: str, *keys: str) -> bool:
    return set(keys) <= json.loads(text).keys()


def holds_json(path: Path, *keys: str) -> bool:
    """Whether a file is one JSON object with some keys."""
    return _head(path).startswith("{") and _has_keys(path.read_text(encoding="utf-8"), *keys)


def _is_scores(path: Path) -> bool:
    return holds_json(path, "protocol", "queries", "recall", "chance") and not _is_replay(path)


def _is_replay(path: Path) -> bool:
    return holds_json(path, "sent", "dropped", "round_trip_ms")


def _is_report(path: Path) -> bool:
    return bool(re.match(r"<!doctype html>[^\n]{0,80}<title>cmpr_ros: ", _head(path)))


def _is_plot(path: Path) -> bool:
    return bool(re.match(r"<svg viewBox=[^\n]{0,300}>t-SNE: small dots are images", _head(path)))


def _is_results(path: Path) -> bool:
    keys = ("stamp", "pose", "candidates", "covariance", "pose_of", "reason")
    return all(_has_keys(line, *keys) for line in _head(path).split("\n")[:-1] or [""])


def _is_fixes(path: Path) -> bool:
    return all(map(TUM_ROW.fullmatch, _head(path).split("\n")[:-1] or [""]))


def _may_be_fixes(path: Path) -> bool:
    """As Python prints estimates: each number in its shortest exact form, and nearly none round."""
    lines = _head(path).splitlines()
    words = [word for line in lines for word in line.split()[1:]]
    return (
        all(map(UNMARKED_TUM_ROW.fullmatch, lines))
        and all(word == repr(float(word)) for word in words)
        and sum(len(word) >= 15 for word in words) > 0.9 * len(words)
    )


SCORES = _text("a --json file of evaluate", _is_scores)
REPORT = _text("a report of evaluate", _is_report)
REPLAY_SCORES = _text("a --json file of replay", _is_replay)
PROTOCOL_SCORES = _text(
    "a --json file of protocol", lambda path: holds_json(path, "protocol", "results")
)
EMBEDDING_PLOT = _text("a plot of protocol", _is_plot)
RESULTS = _text("a JSON lines file of localize", _is_results)
FIXES = Kind("a .tum file of localize", _is_fixes, _may_be_fixes)
