"""Finds the rows of a table that meet conditions: those of `--where`, `--event`, `--control` and `--case`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.covariates import read_categories
from distmarker.inputs.tables import MissingCodes, Table, label_key
from distmarker.settings.conditions import Condition, conditions


def _meets(table: Table, condition: Condition, codes: MissingCodes) -> np.ndarray:
    if condition.is_bound:
        return condition.holds(table.numbers(condition.column, codes))
    equal = table.matches(condition.column, condition.value)
    if condition.operator == "=":
        return equal
    return ~equal & (read_categories(table, condition.column, codes) != "")


def meeting(table: Table, asked: Sequence[Condition], codes: MissingCodes) -> np.ndarray:
    """Which rows meet the conditions. A missing value meets none, and a label that no row holds is an error.

    Values asked of one column with = are alternatives. All else must hold together.
    """
    rows = np.ones(len(table), bool)
    alternatives: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(table), bool))
    for condition in asked:
        if condition.operator == "=":
            alternatives[table.find(condition.column)] |= _meets(table, condition, codes)
        else:
            rows &= _meets(table, condition, codes)
    return np.logical_and.reduce([rows, *alternatives.values()])


def rows_where(table: Table, where: Sequence[str], codes: MissingCodes) -> np.ndarray:
    """Which rows `--where` keeps. It is an error if it keeps none."""
    rows = meeting(table, conditions(where), codes)
    if where and not rows.any():
        raise UserError(f"{table.name} has no row with {' and '.join(where)}. Check --where.")
    return rows


def _label_condition(table: Table, column: str, label: str) -> Condition:
    """In a column of bands, such as "<65" and ">=65", a label that looks like a bound is still a label."""
    is_band = not table.is_numeric(column) and label_key(label) in map(label_key, table.text(column))
    return Condition(column, "=", label) if is_band else Condition.of_label(column, label)


def _bounds_overlap(one: Condition, other: Condition, values: np.ndarray) -> bool:
    """Whether a value could meet both. Among whole numbers, none is both <6 and >5."""
    low, high = sorted([one.limit, other.limit])
    trials = np.array([low - 1, low, (low + high) / 2, high, high + 1])
    if (np.nan_to_num(values) % 1 == 0).all():
        trials = np.concatenate([np.floor(trials), np.ceil(trials)])
    return bool((one.holds(trials) & other.holds(trials)).any())


def read_classes(
    table: Table, column: str, control: str, case: str, codes: MissingCodes
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are controls, and which are cases. Each is named by a label, or by a bound such as ">5"."""
    column = table.find(column)
    asked = [_label_condition(table, column, label) for label in (control, case)]
    controls, cases = (_meets(table, condition, codes) for condition in asked)
    both = controls & cases
    all_bounds = all(condition.is_bound for condition in asked)
    if both.any() or (all_bounds and _bounds_overlap(asked[0], asked[1], table.numbers(column, codes))):
        shared = listing(dict.fromkeys(table.text(column)[both]))
        raise UserError(
            f"--control {control!r} and --case {case!r} overlap"
            + (f": {both.sum()} rows, with {column} {shared}, would be both" if shared else "")
            + ". A marker needs two groups that share no value, such as '<=5' and '>5'."
        )
    return controls, cases


def group_names(table: Table, column: str, control: str, case: str, codes: MissingCodes) -> np.ndarray:
    """Each row's group, for summaries: its label or, given bounds, the condition that it meets."""
    column = table.find(column)
    asked = [_label_condition(table, column, label) for label in (control, case)]
    if not any(condition.is_bound for condition in asked):
        return table.labels(column)
    names = np.where(np.isnan(table.numbers(column, codes)), "", f"other {column}").astype(object)
    for condition in asked:
        names[_meets(table, condition, codes)] = str(condition)
    return names
