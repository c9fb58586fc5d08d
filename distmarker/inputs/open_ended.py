"""Cells that give a limit in place of a number, such as an age of 89+ or an assay's <200."""

import math
import re
from collections.abc import Sequence

from distmarker.errors import listing

_NUMBER = r"-?\d+(?:\.\d+)?"
_OPEN_ENDED = re.compile(
    rf"(?:[<>]=?|[≤≥])\s*({_NUMBER})|({_NUMBER})\s*(?:\+|(?:or|and) (?:older|over|above|more))", re.IGNORECASE
)


def limit(cell: str) -> str | None:
    """The number in an open-ended cell; None for any other cell."""
    found = _OPEN_ENDED.fullmatch(cell)
    return found and (found[1] or found[2])


def parse_reading(text: str) -> tuple[str, float] | None:
    """The cell and its value in "89+ as 92". A bare "89+" is missing, and so NaN. None for other text."""
    cell, stated, value = (part.strip() for part in text.partition(" as "))
    if limit(cell) is None or (stated and not re.fullmatch(_NUMBER, value)):
        return None
    return cell, float(value) if stated else math.nan


def how_to_read(column: str, cells: Sequence[str], places: str) -> str:
    """What to tell the user about the open-ended `cells`, which are found in `places`."""
    as_numbers = ",".join(f"{cell} as {limit(cell)}" for cell in cells[:8])
    return (
        f"column {column!r} should hold numbers, and has the open-ended {listing(map(repr, cells))} "
        f"in {places}. "
        f"Say which number to use, as in --missing '{column}={as_numbers}', or count those cells as missing "
        f"with --missing '{column}={','.join(cells[:8])}'."
    )
