"""Reads numbers from text, with either decimal mark, and never guesses what 1,234 means.

All the evidence is in the cells, none in how the file was read, so stored text means the same later.
"""

import math
import re
from collections.abc import Iterable

from distmarker.inputs.table_text import MISSING

ABSENT = MISSING | {".", "-", "--", "–", "—", "?", "none", "missing"}
"""What stands for a missing number or time. In a column of labels, "-" and "None" are labels."""

_SPACES = " \u00a0\u202f\u2009'’"
_STYLES = {
    mark: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({"−": "-", mark: "."} | dict.fromkeys(other + _SPACES))
    for mark, other in (".,", ",.")
}


def is_absent(text: str) -> bool:
    """Whether a cell stands for a missing number."""
    return text.lower() in ABSENT


def is_number(text: str) -> bool:
    """Whether a cell is a number with one decimal mark or the other."""
    return any(style.fullmatch(text) for style in _STYLES.values())


def to_number(text: str, mark: str) -> float:
    """A cell's value given the decimal mark; NaN if it is no finite number."""
    value = float(text.translate(_PLAIN[mark])) if _STYLES[mark].fullmatch(text) else math.nan
    return value if math.isfinite(value) else math.nan


def proven_marks(cells: Iterable[str]) -> dict[str, str]:
    """The decimal marks that the cells prove, each with an example: 0,5 proves a comma, 1,234 nothing."""
    proven: dict[str, str] = {}
    for text in cells:
        if "," in text or ("." in text and "." not in proven):
            fitting = [mark for mark, style in _STYLES.items() if style.fullmatch(text)]
            if len(fitting) == 1:
                proven.setdefault(fitting[0], text)
    return proven


def two_readings(cells: Iterable[str], mark: str) -> str | None:
    """The first cell, such as 1,234, in which `mark` may be decimal or separate thousands."""
    marked = (text for text in cells if mark in text)
    return next((text for text in marked if all(style.fullmatch(text) for style in _STYLES.values())), None)


def ambiguity(text: str) -> str:
    """What to tell the user about a cell with two readings."""
    low, high = sorted(to_number(text, mark) for mark in _STYLES)
    return (
        f"{text!r} could be {low:g} or {high:g}, and the table does not settle which. Save it with "
        "decimal points, no thousands separators, and commas between the cells."
    )


def groups_thousands(cells: Iterable[str], mark: str) -> bool:
    """Whether a cell, such as 1,234.5 or 1,234,567, can only be using `mark` between thousands."""
    return bool(proven_marks(text for text in cells if mark in text).keys() - {mark})
