"""Who could be enrolled, and why each of the others is left out."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.errors import UserError
from distmarker.trials.follow_up.timeline import Timeline


def leave_out(reasons: np.ndarray, who: np.ndarray, why: str) -> None:
    """Give `why` to those of `who` that have no reason yet."""
    reasons[who & (reasons == "")] = why


def tally(reasons: np.ndarray) -> dict[str, int]:
    """Subjects per reason, the commonest first."""
    return dict(Counter(reasons[reasons != ""]).most_common())


def nobody_left(what: str, reasons: np.ndarray) -> UserError:
    """The error for a sample too small to analyse."""
    counts = "; ".join(f"{number} {reason}" for reason, number in tally(reasons).items()) or "nobody"
    return UserError(f"Only {np.sum(reasons == '')} subjects are left {what}. Left out: {counts}.")


@dataclass(frozen=True)
class Criterion:
    """What `--where` asks of one measurement at baseline. Arrays are per subject."""

    values: np.ndarray
    passed: np.ndarray
    is_bound: bool
    """A bound's failures count as screened. Those with other values than one asked for do not."""


@dataclass(frozen=True)
class Population:
    """Every subject of either table, in the order of their IDs. Arrays are per subject."""

    ids: np.ndarray
    timeline: Timeline
    markers: dict[str, np.ndarray]
    """The baseline values that rules may use, by the table's own spelling."""
    spelling: dict[str, str]
    """That spelling, for each name as it was asked for."""
    criteria: list[Criterion]
    candidates: np.ndarray
    """Who belongs to the population before the `criteria` are applied, with or without markers."""
    reasons: np.ndarray
    """Why a subject is left out of every outcome; '' if it is not."""
    atypical: np.ndarray
    notes: list[str]
    columns: dict[str, dict[str, Any]]
    """The ordinary values of each column that a rule may use, which a locked rule checks candidates by."""
    cross_fitted: frozenset[str] = frozenset()
    """The markers that were learned from these subjects' outcomes, out of fold."""
    predictions: frozenset[str] = frozenset()
    """The markers that may predict a number, so that nothing says which of their ends is the worse."""
