"""Named sets of columns, as in `--composite cognition=MMSE:2,fluency`."""

import re
from collections.abc import Sequence

from distmarker.errors import UserError

_WEIGHTED = re.compile(r"(.+?)\s*:\s*([+-]?(?:\d+\.?\d*|\.\d+))")


def column_sets(entries: Sequence[str], flag: str) -> dict[str, list[str]]:
    """The columns of each NAME=COLUMN,COLUMN."""
    found: dict[str, list[str]] = {}
    for entry in entries:
        name, _, listed = (part.strip() for part in entry.partition("="))
        columns = [column.strip() for column in listed.split(",")]
        if not (name and all(columns)) or not 2 <= len({c.casefold() for c in columns}) == len(columns):
            raise UserError(
                f"{flag} takes NAME=COLUMN,COLUMN with two or more different columns, not {entry!r}."
            )
        if name.casefold() in map(str.casefold, found):
            raise UserError(f"{flag} gives the name {name!r} twice. Give each its own.")
        found[name] = columns
    return found


def weighted_columns(name: str, columns: Sequence[str]) -> dict[str, float]:
    """Each COLUMN or COLUMN:WEIGHT of the set of this name, with its weight."""
    split = [
        (match[1], float(match[2])) if (match := _WEIGHTED.fullmatch(own)) else (own, 1.0) for own in columns
    ]
    if min(weight for _, weight in split) <= 0 or len({column.casefold() for column, _ in split}) < len(
        split
    ):
        raise UserError(
            f"Each column of {name} takes one weight, above 0. Every part is turned to point the same way; "
            "to say which way a part gets worse, give --worse COLUMN=up or down."
        )
    return dict(split)
