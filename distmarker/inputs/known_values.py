"""What a cohort shows of a column's ordinary values, by which screening knows a slip from an answer.

It is made to be passed on, so limits are rounded, and a category that one subject has alone is left out.
"""

import math
from collections import Counter
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

import numpy as np

from distmarker.inputs.covariates import read_categories
from distmarker.inputs.scales import find_scale
from distmarker.inputs.tables import MissingCodes, Table

_MOST_CODES = 10
"""A column of numbers with more values than this is a measurement."""


def _rounded(value: float, digits: int, rounding: str = ROUND_HALF_EVEN) -> float:
    return float(Context(digits, rounding).create_decimal(f"{value:.12g}"))


def _limits(column: str, values: np.ndarray) -> list[float]:
    """A known scale's range, or else the cohort's own with its width again on either side.

    An amount stays above a tenth of its least value, which catches a volume in ml among those in mm³.
    """
    least, most, scale = values.min(), values.max(), find_scale(column)
    if scale and scale.low <= least and most <= scale.high:
        return [scale.low, scale.high]
    low, high = 2 * least - most, 2 * most - least
    if least >= 0:
        low = max(low, least / 10)
    if (values % 1 == 0).all():
        low = math.floor(low)
    return [_rounded(low, 2, ROUND_FLOOR), _rounded(high, 2, ROUND_CEILING)]


def known_values(table: Table, column: str, codes: MissingCodes, *, as_number: bool) -> dict[str, Any]:
    """Describe a column of a table that has one row per subject. `as_number` says that a rule bounds it.

    Numbers get `limits` and a `mean`, and labels their `categories`. Text that differs for most subjects
    `names_people`.
    """
    labels = Counter(filter(None, read_categories(table, column, codes)))
    if as_number or (table.is_numeric(column) and len(labels) > _MOST_CODES):
        values = table.unchecked_numbers(column, codes)[0]
        values = values[~np.isnan(values)]
        return {"limits": _limits(column, values), "mean": _rounded(values.mean(), 3)} if len(values) else {}
    if 2 * len(labels) > labels.total():
        return {"names_people": True}
    return {"categories": sorted(label for label, count in labels.items() if count > 1)}
