"""Refuses a value of an outcome or target that lies far from all the others and decides the result.

Distance from the mean would condemn honest skewed data, such as bilirubin. So a value is wild only across
an empty stretch that the column's own tail does not lead one to expect.
"""

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.table_codes import COMMON_CODES, MissingCodes, all_real, if_real, remedy, shown
from distmarker.inputs.tables import Table

_FEWEST = 10
"""Ordinary values needed to judge the others by."""
_DECIDES = 1.25
"""The factor by which wild values raise the variance, and so a trial's size or a model's squared error."""
_GAP, _GAP_TO_CODE, _GAP_ALWAYS = 1.5, 0.25, 20.0
"""Empty stretches, in widths of the ordinary values: the least; the least before a common code for a missing
value; and one that no tail explains."""
_TAIL, _TAIL_STEPS = 10, 8.0
"""How many of the largest ordinary values show the tail, and how many of its typical steps are too many."""


def _too_far(ordinary: np.ndarray, nearest: float) -> bool:
    """Whether the step from sorted `ordinary` values to `nearest` is too long even for a power-law tail."""
    lowest, width = ordinary[0], np.ptp(ordinary)
    if nearest - ordinary[-1] > _GAP_ALWAYS * width:
        return True
    if len(np.unique(ordinary)) <= 5:  # A few stages, between which any step is long.
        return False
    # Amounts grow in proportion from 0, but a far zero says nothing of the tail.
    origin = max(0, lowest - width) if lowest > 0 else lowest
    above = ordinary[ordinary > origin] - origin
    logs = np.log(above[-min(_TAIL, len(above) // 2) - 1 :])
    typical_step = np.mean(logs[1:] - logs[0])  # Hill's estimator.
    return bool(np.log(nearest - origin) - logs[-1] > _TAIL_STEPS * typical_step)


def _wild_above(values: np.ndarray, coded: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    ranked, count = values[order], len(values)
    gaps, widths = np.diff(ranked), ranked[:-1] - ranked[0]
    for last in np.flatnonzero((gaps > _GAP_TO_CODE * widths) & (widths > 0)):
        ordinary, beyond = ranked[: last + 1], order[last + 1 :]
        if len(ordinary) < _FEWEST:
            continue
        # Most of the rows, or many different values, are a second population.
        few = len(beyond) <= 0.05 * count or (len(beyond) <= count / 2 and len(set(values[beyond])) <= 6)
        apart = gaps[last] > _GAP * widths[last] and _too_far(ordinary, ranked[last + 1])
        if coded[beyond].all() or (few and apart):
            return values > ranked[last]
    return np.zeros(count, bool)


def wild(values: np.ndarray, coded: np.ndarray | None = None) -> np.ndarray:
    """Which values are wild. NaN is ignored; `coded` marks those that look like codes for a missing value."""
    seen = np.flatnonzero(~np.isnan(values))
    coded = np.zeros(len(values), bool) if coded is None else coded
    found = np.zeros(len(values), bool)
    # A wild value at one end widens the range that the other end is judged by, so look again without it.
    for sign in (1, -1, 1):
        rest = seen[~found[seen]]
        found[rest] = _wild_above(sign * values[rest], coded[rest]) if len(rest) else False
    decides = found.any() and values[seen].var() > _DECIDES * values[seen][~found[seen]].var()
    return found & decides


def refuse_wild(
    table: Table, column: str, values: np.ndarray, codes: MissingCodes, baseline: np.ndarray | None = None
) -> None:
    """Refuse wild `values`, which are per row of the table, and NaN in rows that the result does not use.

    `baseline` gives each row its subject's baseline row. Changes are then judged too, since a digit dropped
    from a volume can be ordinary among people and wild within one.
    """
    if all_real(codes[column]):
        return
    coded = np.isin(values, COMMON_CODES) & (np.abs(values) > 9)
    found, ordinary, what = wild(values, coded), values, "the other values"
    rows = np.flatnonzero(found)
    if baseline is not None and not found.any():
        later = (baseline >= 0) & (baseline != np.arange(len(values)))
        ordinary, what = np.where(later, values - values[baseline], np.nan), "the other changes from baseline"
        found = wild(ordinary)
        ends = np.flatnonzero(found)
        distance = np.abs(values - np.nanmedian(values)) if found.any() else values
        rows = np.unique(np.where(distance[ends] >= distance[baseline[ends]], ends, baseline[ends]))
    if len(rows):
        low, high = np.nanmin(ordinary[~found]), np.nanmax(ordinary[~found])
        raise UserError(
            f"{table.place(int(rows[0]), column)}: column {column!r} has {shown(values[rows])} in "
            f"{len(rows)} of {np.sum(~np.isnan(values))} rows, which would decide the result: {what} run "
            f"from {low:.4g} to {high:.4g}. {remedy(column, values[rows])} {if_real(column)}"
        )
