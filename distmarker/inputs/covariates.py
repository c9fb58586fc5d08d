"""The one reading of covariates: which columns are categories, and each row's value."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from distmarker.inputs.column_names import Role, is_named
from distmarker.inputs.tables import MissingCodes, Table, label_key


def covariate_column(name: str) -> str:
    """The column that an entry of `--adjust` names, as COLUMN or as factor(COLUMN)."""
    factor = re.fullmatch(r"factor\((.+)\)", name)
    return factor[1].strip() if factor else name


def named_as_category(name: str) -> bool:
    """Whether a covariate's numbers are only codes: it is written factor(COLUMN), or names a site."""
    return covariate_column(name) != name or is_named(name, Role.BATCH)


def categorical_columns(table: Table, names: Iterable[str]) -> dict[str, bool]:
    """Whether each covariate is a category, under the table's own spelling. Text always is."""
    kinds: dict[str, bool] = {}
    for name in names:
        column = table.find(covariate_column(name))
        kinds[column] = kinds.get(column) or named_as_category(name) or not table.is_numeric(column)
    return kinds


def read_categories(table: Table, column: str, codes: MissingCodes) -> np.ndarray:
    """A column's categories, spelt so that they compare across tables, with "" where missing."""
    absent = {"", *(label_key(str(code)) for code in codes[column])}
    labels = table.labels(column)
    absent |= {label_key(label) for label in set(labels) if np.isnan(codes.reading(column, label) or 0)}
    keys = map(label_key, labels)
    return np.array(["" if key in absent else key for key in keys], object)


def read_covariates(
    table: Table, categorical: Mapping[str, bool], codes: MissingCodes
) -> dict[str, np.ndarray]:
    """Each column's categories, or its numbers with NaN where missing."""
    return {
        name: read_categories(table, name, codes) if is_category else table.numbers(name, codes)
        for name, is_category in categorical.items()
    }
