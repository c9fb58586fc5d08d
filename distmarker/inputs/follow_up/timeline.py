"""Places each visit in time: whose it is, and how many months after that subject's baseline."""

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.tables import MissingCodes, Table, Times
from distmarker.settings.analysis import Analysis
from distmarker.settings.designs import find_design
from distmarker.trials.follow_up.timeline import Timeline, at, least

_LONGEST_YEARS = 80
"""No cohort follows anyone for longer, so the unit is wrong, or the time is a code for a missing one."""


def _refuse_repeats(visits: Table, ids: np.ndarray, times: Times, column: str) -> None:
    cells = visits.text(column)
    key = pd.DataFrame({"id": ids, "time": times.months, "screening": np.where(times.screening, cells, "")})
    repeats = np.flatnonzero(key.duplicated() & ~np.isnan(times.months))
    if len(repeats):
        which = listing(dict.fromkeys(f"{ids[row]!r} at {cells[row]}" for row in repeats), 5)
        raise UserError(
            f"{visits.place(repeats[0])}: two rows for one visit ({which}). Keep one row per subject and "
            f"{visits.find(column)!r}, or name a finer --time or the right --id."
        )


def _baseline_rule(visits: Table, subject: np.ndarray, times: Times, analysis: Analysis) -> str:
    if find_design(analysis.design).of_events and len(np.unique(subject)) == len(subject):
        if times.are_dates:
            raise UserError(
                f"{visits.name} has one row per subject, so {analysis.time!r} must be the time from baseline "
                "to the event or to the end of follow-up, not a date. Give that column."
            )
        return "timed"
    if analysis.baseline != "auto":
        return analysis.baseline
    at_zero, everyone = len(np.unique(subject[times.months == 0])), len(np.unique(subject))
    if times.are_dates or not at_zero:
        return "first"
    if times.from_baseline or 2 * at_zero >= everyone:
        return "zero"
    if at_zero == 1 or 10 * at_zero < everyone:
        return "first"
    raise UserError(
        f"Only {at_zero} of {everyone} subjects in {visits.name} have a visit at time 0. "
        "Pass --baseline zero if times count from each subject's baseline, "
        "or --baseline first if they count from a common date."
    )


def place_visits(
    visits: Table, ids: np.ndarray, subjects: pd.Index, analysis: Analysis, codes: MissingCodes
) -> tuple[Timeline, Times]:
    """Find each subject's baseline: time 0 where the table counts from it, or else the first visit.

    For an event, a table with one row per subject holds the time to it, or to the end of follow-up.
    """
    times = visits.months(analysis.time, analysis.time_unit, codes)
    _refuse_repeats(visits, ids, times, analysis.time)
    subject = subjects.get_indexer(ids)
    rule = _baseline_rule(visits, subject, times, analysis)
    eligible = times.months == 0 if rule == "zero" else ~np.isnan(times.months)
    baseline = least(subject, len(subjects), eligible, times.months, times.screening)
    months = times.months if rule == "timed" else times.months - at(times.months, baseline)[subject]
    if (years := np.nan_to_num(months) / 12).max() > _LONGEST_YEARS:
        raise UserError(
            f"{visits.place(int(years.argmax()))}: by {visits.find(analysis.time)!r}, this visit is "
            f"{years.max():.0f} years after baseline. Check that cell and --time-unit."
        )
    return Timeline(subject, months, baseline, rule), times
