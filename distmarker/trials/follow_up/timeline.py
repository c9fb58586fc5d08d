"""Whose each visit is, and how many months after that subject's baseline."""

from dataclasses import dataclass

import numpy as np

SAME_TIME = 1e-6
"""Months within which two times are equal, whatever their unit's rounding."""


def least(subject: np.ndarray, subjects: int, eligible: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """For each subject, the `eligible` row with the least `keys`, taken in order; -1 if it has none."""
    rows = np.flatnonzero(eligible)
    rows = rows[np.lexsort([*(key[rows] for key in reversed(keys)), subject[rows]])]
    first = rows[np.diff(subject[rows], prepend=-1) != 0]
    found = np.full(subjects, -1)
    found[subject[first]] = first
    return found


def at(values: np.ndarray, rows: np.ndarray, absent: object = np.nan) -> np.ndarray:
    """`values` at `rows`, and `absent` where a row is -1."""
    if not len(values):
        return np.full(rows.shape, absent)
    return np.where(rows >= 0, values[rows], np.array(absent))


@dataclass(frozen=True)
class Timeline:
    """The visits of subjects numbered from 0."""

    subject: np.ndarray
    """Per visit."""
    months: np.ndarray
    """Per visit, since baseline; NaN without a time or a baseline."""
    baseline: np.ndarray
    """Per subject, the row of its baseline visit, or -1."""
    rule: str
    """'zero' or 'first', which says where baseline is; or 'timed', if each subject's one row holds both its
    baseline values and the time to an event."""
