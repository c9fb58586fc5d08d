"""Numbers that stand for a missing value, such as ADNI's -1 and -4. They are given per column."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.table_text import name_key

_NEGATIVE_CODES = (-1, -4, -9, -99, -999, -9999)
_HIGH_CODES = (88, 95, 96, 97, 98, 99, 888, 999, 9999)
_SCALE = re.compile(
    r"(mmse|mmscore|moca|cdr|cdrsb|cdrsob|cdrsum|cdglobal|cdrglob|faq|gds|gdtotal|adas(cog)?(11|13|14|q4)?"
    r"|totscore|total11|total13|totalmod)(total|score|global)?(bl)?"
)
_SIGNED = re.compile(r"onset|change|delta|diff|slope|resid|zscore|(^|[^a-z])z($|[^a-z])")


@dataclass(frozen=True)
class MissingCodes:
    """Each column's codes. `codes[column]` ignores letter case, and is empty for a column not named."""

    by_column: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    def __getitem__(self, column: str) -> tuple[float, ...]:
        named = (codes for name, codes in self.by_column.items() if name_key(name) == name_key(column))
        return sum(named, ())

    def get(self, column: str, default: tuple[float, ...] = ()) -> tuple[float, ...]:
        """As for a dictionary."""
        return self[column] or default


def parse_missing(entries: Iterable[str]) -> MissingCodes:
    """Parse entries such as "MMSE=-4,-1". "COLUMN=none" says that every value in the column is real."""
    by_column: dict[str, tuple[float, ...]] = {}
    for entry in entries:
        column, _, codes = (part.strip() for part in entry.replace("−", "-").rpartition("="))
        try:
            values = (math.nan,) if codes.lower() == "none" else tuple(map(float, codes.split(",")))
        except ValueError:
            values = ()
        if not column or not values:
            raise UserError(f"Missing-value codes look like MMSE=-4,-1 or MMSE=none; found {entry!r}.")
        by_column[column] = by_column.get(column, ()) + values
    return MissingCodes(by_column)


def is_scale(column: str) -> bool:
    """Whether a column is named for a clinical scale, such as the MMSE or the CDR."""
    return bool(_SCALE.fullmatch(re.sub(r"[\W_]", "", name_key(column))))


def suspected_codes(column: str, values: np.ndarray, announced: bool) -> list[float]:
    """The values that look like codes rather than measurements.

    On a clinical scale they are impossible, whatever was `announced`. Elsewhere they are suspect when
    they are a column's only negative values and stand apart from the rest.
    """
    values = values[~np.isnan(values)]
    coded = np.isin(values, _NEGATIVE_CODES)
    rest = values[~coded]
    if is_scale(column):
        if (rest < 0).sum() > 0.2 * len(values):  # Standardised, or a change, under the scale's name.
            return []
        return np.unique(values[coded | np.isin(values, _HIGH_CODES)]).tolist()
    if announced or _SIGNED.search(name_key(column)) or not coded.any() or not len(rest) or rest.min() < 0:
        return []
    gap = rest.min() > 2 or (len(rest) >= 10 and values.min() < -1)
    heaped = coded.sum() >= 3 and np.mean(rest % 1 != 0) > 0.5
    return np.unique(values[coded]).tolist() if gap or heaped else []


def advice(column: str, suspects: list[float]) -> str:
    """What to tell the user about suspected codes."""
    found = ",".join(f"{code:g}" for code in suspects)
    otherwise = "" if is_scale(column) else f" If the value is real, pass --missing '{column}=none'."
    return (
        f"column {column!r} has {found}, which looks like a code for a missing value. "
        f"Empty those cells, or pass --missing '{column}={found}'.{otherwise}"
    )
