"""Text files of numbers, as tools and people save them."""

import re
from collections.abc import Collection, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError

WORD = re.compile(r"[^\s,;]+")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")
"""A spreadsheet's errors also start with this sign, and must not pass for comments."""


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 text file."""
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_rows(
    path: Path, widths: Collection[int], columns: Sequence[str] = ()
) -> list[list[Decimal]]:
    """Exact rows of one allowed width, split at spaces, commas or semicolons.

    Comments, empty lines and headings above the first row are passed over. If a heading has a word
    for each of the `columns` patterns, those columns are taken, in that order.
    """
    rows: list[list[Decimal]] = []
    order: list[int] = []
    named = 0
    for number, line in enumerate(read_lines(path), 1):
        text = COMMENT.sub("", line).replace('"', " ")
        if ";" in text or "\t" in text.strip():  # A comma can then only be a decimal one.
            text = re.sub(r"(?<=\d),(?=\d)", ".", text)
        words = WORD.findall(text)
        if order and named == len(words):
            words = [words[i] for i in order]
        row = [value for word in words if (value := _number(word)) is not None]
        if not words or (not rows and 2 * len(row) <= len(words)):
            heading = WORD.findall(re.sub(r'[#"%]|\[.*?\]|\(.*?\)', " ", line.lower()))
            found = [
                [i for i, word in enumerate(heading) if re.fullmatch(c, word)] for c in columns
            ]
            if not rows and found and all(found):
                order, named = [places[0] for places in found], len(heading)
            continue
        allowed = [len(rows[0])] if rows else widths
        if len(row) != len(words) or len(row) not in allowed:
            counts = " or ".join(map(str, allowed))
            raise InputError(f"{path}, line {number}: expected {counts} numbers: {line[:60]!r}")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} holds no rows of numbers")
    return rows


def read_table(path: Path, widths: Collection[int]) -> Array:
    """`read_rows` as a float64 matrix."""
    return np.array(read_rows(path, widths), float)


def _number(word: str) -> Decimal | None:
    try:
        value = Decimal(word)
    except InvalidOperation:
        return None
    return value if value.is_finite() else None
