"""Clinical scales, known by a column's name. `scales.toml` holds the facts."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np

from distmarker.inputs.table_text import name_key

_ENDINGS = [
    total + visit
    for visit in ("", "bl", "baseline")
    for total in ("", "total", "tot", "score", "totalscore", "raw", "sum")
]
_DECORATION = re.compile(r"[._][xy]$|\(0 ?[-–] ?\d+\)$")
"""What a merge in R or pandas adds to a name, and a range in brackets."""
_ADJUSTMENT = 0.25
"""How far past its range, as a share of it, an adjustment for age or schooling may carry a score."""


@dataclass(frozen=True)
class Scale:
    """One entry of `scales.toml`."""

    name: str
    low: float
    high: float
    step: float | None
    codes: tuple[float, ...]
    worse: Literal["up", "down"]

    def impossible(self, values: np.ndarray) -> np.ndarray:
        """Which values the scale cannot take. A column may have been transformed and kept its name."""
        seen = ~np.isnan(values)
        outside = (values < self.low) | (values > self.high)
        below = values[values < self.low]
        if (self.low == 0) and self._standardised_or_change(below, seen.sum()):
            return np.zeros(len(values), bool)
        fractional = seen & (values % self.step != 0) if self.step else np.zeros(len(values), bool)
        if 2 * fractional.sum() > seen.sum() and (outside & fractional).any():
            margin = _ADJUSTMENT * (self.high - self.low)
            return (values < self.low - margin) | (values > self.high + margin) | np.isin(values, self.codes)
        return outside

    def _standardised_or_change(self, negative: np.ndarray, count: int) -> bool:
        """Many negative values, which are not a few codes used again and again."""
        rest = negative[~np.isin(negative, self.codes)]
        varied = len(np.unique(rest)) > 3 or (rest % 1 != 0).any() or np.isin((-2, -3), rest).any()
        return bool(varied and len(rest) > 0.1 * count)


@cache
def _by_spelling() -> dict[str, Scale]:
    entries = tomllib.loads(files("distmarker.inputs").joinpath("scales.toml").read_text("utf-8"))
    found: dict[str, Scale] = {}
    for name, entry in entries.items():
        low, high = entry["range"]
        scale = Scale(name, low, high, entry.get("step"), tuple(entry["codes"]), entry["worse"])
        found |= dict.fromkeys([*entry["spellings"], *entry.get("exactly", ())], scale)
    return found


def find_scale(column: str) -> Scale | None:
    """The scale that a column is named for. `MMSE_z`, `MMSE_change` and the like are named for none."""
    key, known = re.sub(r"[ ._()-]", "", _DECORATION.sub("", name_key(column))), _by_spelling()
    stems = (column, *(key.removesuffix(ending) for ending in _ENDINGS))
    return next((known[stem] for stem in stems if stem in known), None)
