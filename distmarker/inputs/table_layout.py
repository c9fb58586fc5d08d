"""Finds the header and the body among a file's rows."""

import logging
import re
from collections import Counter

import pandas as pd

from distmarker.errors import UserError
from distmarker.inputs.table_files import Row
from distmarker.inputs.table_text import MISSING

log = logging.getLogger("distmarker")

_LEADING_ROWS = 50
_NUMERIC = re.compile(r"[-+\d.,/: ]*\d([eE][-+]?\d+)?")
_TOTAL = re.compile(r"((grand )?totals?|average):?", re.IGNORECASE)


def _header_at(rows: list[Row]) -> int:
    """The header is the first row as full as the one with the most distinct words."""
    words, filled = [], []
    for _, cells in rows[:_LEADING_ROWS]:
        texts = [cell for cell in cells if cell]
        # R and pandas leave the first column unnamed.
        index = not cells[0] and (len(texts) > 1 or len(cells) == 2)
        words.append(len({text for text in texts if not _NUMERIC.fullmatch(text)}) + index)
        filled.append(len(texts) + index)
    full = filled[words.index(max(words))]
    return next(at for at, count in enumerate(filled) if count >= full)


def _is_comment(cells: list[str], width: int) -> bool:
    return cells[0].startswith("sep=") or (cells[0].startswith("#") and len(cells) != width)


def _is_units(body: list[list[str]]) -> bool:
    """Whether the first row has no ID, and has only words, each above a number."""
    above = [pair for pair in zip(body[0], body[1], strict=False) if pair[0].lower() not in MISSING]
    return bool(above and not body[0][0]) and all(
        not _NUMERIC.fullmatch(word) and _NUMERIC.fullmatch(number) for word, number in above
    )


def _is_total(body: list[list[str]]) -> bool:
    """Whether the last row starts with a word such as Total, which no other row has."""
    first = next(filter(None, body[-1]))
    return bool(_TOTAL.fullmatch(first)) and not any(first in cells for cells in body[:-1])


def _check_widths(header: list[str], body: list[Row], name: str) -> None:
    """A row of another length has lost or gained a separator, and its values have changed columns."""
    named = max(at for at, cell in enumerate(header) if cell) + 1
    usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    from_r = " If each row starts with R's row name, write the table with row.names = FALSE."
    for number, cells in body:
        if len(cells) < named or any(cells[len(header) :]) or len(cells) not in (usual, len(header)):
            raise UserError(
                f"{name}, line {number}: the row starting {cells[0][:40]!r} has {len(cells)} cells, and the "
                f"header has {len(header)}. Look for a missing or extra separator, such as an unquoted "
                "comma in a value, or remove the line if it is a note."
                + (from_r if usual == len(header) + 1 else "")
            )


def arrange(rows: list[Row], name: str) -> pd.DataFrame:
    """The table among the rows, indexed by line number."""
    rows = [row for row in rows if any(row[1])]
    if rows:
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        rows = [row for row in rows if not _is_comment(row[1], width)]
    if not rows:
        raise UserError(f"{name} is empty; expected a header and one row or more.")
    at = _header_at(rows)
    line, header = rows[at]
    if at:
        log.warning("%s: the header is taken to be line %d; what is above it is left out.", name, line)
    # Files joined end to end repeat their header.
    body = [row for row in rows[at + 1 :] if row[1] != header or len(header) == 1]
    for end, is_extra, what in (0, _is_units, "units"), (-1, _is_total, "a total"):
        if len(body) > 1 and is_extra([cells for _, cells in body]):
            log.warning("%s: line %d is left out, as %s.", name, body.pop(end)[0], what)
    if not body:
        raise UserError(f"{name} has a header and no rows.")
    _check_widths(header, body, name)
    padded = [(cells + [""] * (len(header) - len(cells)))[: len(header)] for _, cells in body]
    frame = pd.DataFrame(padded, index=[number for number, _ in body], dtype=object)
    kept = [at for at, title in enumerate(header) if title or frame[at].any()]
    return frame[kept].set_axis([header[at] or f"column {at + 1}" for at in kept], axis=1)
