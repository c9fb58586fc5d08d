"""Numbers that are no measurement: codes for a missing value, given per column, and impossible scores."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.open_ended import parse_reading
from distmarker.inputs.scales import Scale, find_scale
from distmarker.inputs.table_text import name_key

_NEGATIVE_CODES = (-1, -4, -9, -99, -999, -9999)
COMMON_CODES = (*_NEGATIVE_CODES, -88, -888, 88, 95, 96, 97, 98, 99, 777, 888, *range(995, 1000), 8888, 9999)
_SIGNED = re.compile(r"onset|change|delta|diff|slope|resid|zscore|(^|[^a-z])z($|[^a-z])")


@dataclass(frozen=True)
class MissingCodes:
    """Each column's codes. `codes[column]` ignores letter case, and is empty for a column not named."""

    by_column: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    open_ended: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """The number, or NaN, that stands for a cell such as 89+, by the `name_key` of column and cell."""

    def __getitem__(self, column: str) -> tuple[float, ...]:
        named = (codes for name, codes in self.by_column.items() if name_key(name) == name_key(column))
        return sum(named, ())

    def reading(self, column: str, cell: str) -> float | None:
        """What the user said that an open-ended cell means; None if nothing."""
        return self.open_ended.get((name_key(column), name_key(cell))) if self.open_ended else None

    def get(self, column: str, default: tuple[float, ...] = ()) -> tuple[float, ...]:
        """As for a dictionary."""
        return self[column] or default


def parse_missing(entries: Iterable[str]) -> MissingCodes:
    """Parse entries such as "MMSE=-4,-1", "age=89+" and "age=89+ as 92".

    "COLUMN=none" says that every value in the column is real.
    """
    by_column: dict[str, tuple[float, ...]] = {}
    open_ended: dict[tuple[str, str], float] = {}
    for entry in entries:
        try:
            column, codes = _split(entry.replace("−", "-"))
            by_column.setdefault(column, ())
            for code in codes:
                if reading := parse_reading(code):
                    open_ended[name_key(column), name_key(reading[0])] = reading[1]
                else:
                    by_column[column] += (math.nan if codes == ["none"] else float(code),)
        except ValueError:
            raise UserError(
                f"Missing-value codes look like MMSE=-4,-1, MMSE=none or 'age=89+ as 92'; found {entry!r}."
            ) from None
    return MissingCodes(by_column, open_ended)


def _split(entry: str) -> tuple[str, list[str]]:
    """An entry's column and codes. The equals sign of a code such as >=90 does not part them."""
    if not (parts := re.fullmatch(r"\s*(\S.*?)\s*=((?:[<>]=|[^=])*)", entry)):
        raise ValueError(entry)
    return parts[1], [code.strip().lower() for code in parts[2].split(",")]


def all_real(codes: Iterable[float]) -> bool:
    """Whether a column's codes come from "COLUMN=none"."""
    return any(map(math.isnan, codes))


def remedy(column: str, suspects: np.ndarray) -> str:
    """What to do about values that may be mistakes or codes."""
    distinct = np.unique(suspects)
    codes = ",".join(f"{value:.15g}" for value in distinct) if len(distinct) <= 12 else "CODE,CODE"
    return f"Correct or empty those cells, or pass --missing '{column}={codes}' if that means missing."


def if_real(column: str) -> str:
    """How to vouch for a column."""
    return f"If such values are real, pass --missing '{column}=none'."


def shown(values: np.ndarray) -> str:
    """Distinct values, for a message."""
    return listing(f"{value:.10g}" for value in np.unique(values))


def _only_codes(scale: Scale, values: np.ndarray, impossible: np.ndarray) -> np.ndarray:
    """Those beyond an end of the range where all are codes, which no other version of the scale explains."""
    found = np.zeros(len(values), bool)
    for side in (impossible & (values < scale.low), impossible & (values > scale.high)):
        if np.isin(values[side], (*scale.codes, *COMMON_CODES)).all():
            found |= side
    return found


def _suspected_codes(column: str, values: np.ndarray) -> np.ndarray:
    """Negative codes, where they are a column's only negative values and stand apart from the rest."""
    coded = np.isin(values, _NEGATIVE_CODES)
    rest = values[~coded & ~np.isnan(values)]
    if _SIGNED.search(name_key(column)) or not coded.any() or not len(rest) or rest.min() < 0:
        return np.zeros(len(values), bool)
    gap = rest.min() > 2 or (len(rest) >= 10 and values[coded].min() < -1)
    heaped = coded.sum() >= 3 and np.mean(rest % 1 != 0) > 0.5
    return coded & (gap or heaped)


def objection(column: str, values: np.ndarray, codes: list[float]) -> tuple[int, str] | None:
    """The first row whose value cannot be a measurement, and why. `codes` are those that the user gave."""
    if scale := find_scale(column):
        impossible = scale.impossible(values)
        coded = _only_codes(scale, values, impossible)
        bad = coded if all_real(codes) else impossible
        why = f", and the {scale.name} runs from {scale.low:g} to {scale.high:g} at most"
        way_out = "" if coded.any() else f" {if_real(column)}"
    else:
        bad = np.zeros(len(values), bool) if codes else _suspected_codes(column, values)
        why, way_out = ", which looks like a code for a missing value", f" {if_real(column)}"
    if not bad.any():
        return None
    found = f"column {column!r} has {shown(values[bad])}{why}."
    return int(bad.argmax()), f"{found} {remedy(column, values[bad])}{way_out}"
