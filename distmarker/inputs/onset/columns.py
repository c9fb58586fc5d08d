"""Reads features and confounders from a table, in the same way for fitting and for predicting."""

from collections.abc import Mapping, Sequence

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.covariates import read_categories
from distmarker.inputs.tables import MissingCodes, Table, label_key

Levels = Mapping[str, Sequence[str] | None]
"""Each confounder's categories, or None if it is a number."""


def read_features(table: Table, names: Sequence[str], codes: MissingCodes) -> np.ndarray:
    """The columns as (rows, names), with NaN where missing."""
    x = np.empty((len(table), len(names)))
    for place, name in enumerate(names):
        x[:, place] = table.numbers(name, codes)
    return x


def find_levels(table: Table, categorical: Mapping[str, bool], codes: MissingCodes) -> Levels:
    """The categories of the confounders that have any, as the table spells them."""
    levels = {
        column: sorted(set(table.labels(column)[read_categories(table, column, codes) != ""]))
        if is_category
        else None
        for column, is_category in categorical.items()
    }
    for column, found in levels.items():
        if found and len(found) > len(table) / 4:
            raise UserError(
                f"Cannot adjust for {column!r}: it has {len(found)} categories in {len(table)} rows, "
                "which would leave little of the features."
            )
    return levels


def read_confounders(table: Table, levels: Levels, codes: MissingCodes) -> tuple[np.ndarray, list[str]]:
    """Numbers, and one indicator per category, as (rows, any); and the column that each came from."""
    parts, sources = [np.empty((len(table), 0))], []
    for column, known in levels.items():
        if known is None:
            parts.append(table.numbers(column, codes)[:, None])
        else:
            labels = table.labels(column)
            keys = np.array([label_key(label) for label in labels], object)
            found = keys[:, None] == np.array([label_key(level) for level in known], object)
            absent = ~found.any(1) & (read_categories(table, column, codes) == "")
            if (new := ~found.any(1) & ~absent).any():
                raise UserError(
                    f"{table.place(int(new.argmax()))}: column {column!r} has "
                    f"{listing(sorted(set(labels[new])))}, and the model can only adjust for "
                    f"{listing(known)}. Correct or empty those cells."
                )
            parts.append(np.where(absent[:, None], np.nan, found))
        sources += [column] * parts[-1].shape[1]
    return np.hstack(parts), sources
