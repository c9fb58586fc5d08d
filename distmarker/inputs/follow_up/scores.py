"""Finds each subject's baseline row in a table of scores, so that no later scan stands in for it."""

from contextlib import suppress

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, named
from distmarker.inputs.tables import MissingCodes, Table, Times, label_key
from distmarker.settings.analysis import Analysis
from distmarker.trials.follow_up.timeline import SAME_TIME, Timeline, at, least

_MONTHS_BEFORE, _MONTHS_AFTER = 12, 1
"""How far from the baseline visit a scan may lie. Scans are often booked a few days after it."""


def _offsets(times: Times, subject: np.ndarray, timeline: Timeline, clock: Times) -> np.ndarray | None:
    """Months from baseline to each score; None if the two tables' times cannot be compared."""
    if times.kind == clock.kind:
        return times.months - at(clock.months, timeline.baseline)[subject]
    return times.months if times.from_baseline else None


def _candidates(
    scores: Table,
    visits: Table,
    subject: np.ndarray,
    timeline: Timeline,
    clock: Times,
    analysis: Analysis,
    codes: MissingCodes,
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows may be a subject's baseline, and their rank: the least wins."""
    level = np.zeros(len(scores))
    times, sessions = (
        None,
        next((name for name in named(Role.SESSION, scores.columns) if scores.has(name)), None),
    )
    if analysis.baseline_session:
        return scores.matches(sessions or "session", analysis.baseline_session), level
    if scores.has(analysis.time):
        times = scores.months(analysis.time, analysis.time_unit, codes)
    elif sessions:
        # Sessions such as 1 and 2 are names, not times.
        with suppress(UserError):
            times = scores.months(sessions)
        # Codes need no join, which would lose a scan from screening.
        if visits.has(sessions) and not (times and times.from_baseline and timeline.rule == "zero"):
            wanted = at(visits.labels(sessions), timeline.baseline, "")[subject]
            pairs = zip(scores.labels(sessions), wanted, strict=True)
            if (same := np.array([label_key(own) == label_key(other) for own, other in pairs])).any():
                return same, level
    if times is not None and (offsets := _offsets(times, subject, timeline, clock)) is not None:
        late = offsets > SAME_TIME
        near = (offsets >= -_MONTHS_BEFORE) & (offsets < _MONTHS_AFTER)
        return near, np.abs(offsets) + late * _MONTHS_BEFORE + times.screening * SAME_TIME
    names = sorted(set(scores.labels(sessions))) if sessions else []
    one_each = len(np.unique(subject)) == len(subject)
    if len(names) > 1 and not (one_each and len(names) == len(subject)):
        raise UserError(
            f"{scores.name} has several sessions ({listing(map(repr, names))}), and a later one would be "
            "hindsight. Name the baseline with --baseline-session, or keep only baseline rows."
        )
    return np.ones(len(scores), bool), level


def baseline_rows(
    scores: Table,
    visits: Table,
    subject: np.ndarray,
    timeline: Timeline,
    clock: Times,
    analysis: Analysis,
    codes: MissingCodes,
) -> np.ndarray:
    """Per subject, its baseline row of `scores`, or -1. `subject` numbers the rows of `scores`.

    `clock` holds the times of the visits.
    """
    if scores is visits:
        return timeline.baseline
    eligible, rank = _candidates(scores, visits, subject, timeline, clock, analysis, codes)
    rows = least(subject, len(timeline.baseline), eligible, rank)
    rivals = eligible & (rank == rank[rows[subject]]) & (rows[subject] != np.arange(len(scores)))
    if rivals.any():
        raise UserError(
            f"{scores.place(int(rivals.argmax()))}: a second baseline row for one subject "
            f"({rivals.sum()} such rows in all). Keep one row per subject, or add the column "
            f"{analysis.time!r} to tell them apart."
        )
    return rows


def flags(scores: Table, column: str) -> np.ndarray:
    """A column of True and False; all False if the table lacks it."""
    if not scores.has(column):
        return np.zeros(len(scores), bool)
    keys = [label_key(text) for text in scores.labels(column)]
    true, false = {"true", "1", "yes"}, {"false", "0", "no", ""}
    if strange := sorted(set(keys) - true - false):
        raise UserError(
            f"Column {column!r} of {scores.name} should hold True or False, "
            f"and has {listing(map(repr, strange))}."
        )
    return np.array([key in true for key in keys])
