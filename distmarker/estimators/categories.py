"""Codes a data frame's text columns as indicators."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from distmarker.errors import UserError, listing

Levels = list[list[str] | None]
"""Each column's levels, or None for a column of numbers."""


def _text(column: pd.Series) -> pd.Series:
    return column.dropna().astype(str).str.strip().str.casefold().reindex(column.index)


def _levels(column: pd.Series) -> list[str] | None:
    numbers = pd.to_numeric(column, errors="coerce").notna()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if is_numeric_dtype(column) or numbers.equals(column.notna()):
            return None
        if 2 * numbers.sum() > column.count():
            found = listing(map(repr, column[~numbers].dropna().unique()))
            raise UserError(
                f"X's column {column.name!r} holds numbers, and also {found}. Make those numbers or NaN."
            )
    return sorted(set(_text(column).dropna()))


def find_levels(frame: pd.DataFrame) -> Levels | None:
    """The levels of the training rows; None if every column holds numbers."""
    if all(map(is_numeric_dtype, frame.dtypes)):
        return None
    levels = [_levels(column) for _, column in frame.reset_index(drop=True).items()]
    return levels if any(levels) else None


def coded(X: Any, levels: Levels) -> np.ndarray:
    """The numbers, with an indicator for each level. A level that training lacked is a gap."""
    parts = []
    for (_, column), known in zip(pd.DataFrame(X).reset_index(drop=True).items(), levels, strict=True):
        if known is None:
            parts.append(pd.to_numeric(column).to_numpy(float, na_value=np.nan))
        else:
            places = pd.Index(known).get_indexer(_text(column))[:, None]
            parts.append(np.where(places < 0, np.nan, places == np.arange(len(known))))
    return np.column_stack(parts)
