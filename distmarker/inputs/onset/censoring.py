"""Reads who has reached onset, and refuses to take censored times for exact ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, is_named, spelt_like
from distmarker.inputs.conditions import meeting
from distmarker.inputs.covariates import read_categories
from distmarker.inputs.scales import find_scale
from distmarker.inputs.tables import MissingCodes, Table
from distmarker.settings.conditions import Condition

_YES_AND_NO = (("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"))
_STATES = ("censored|(non|not)?(convert|progress)(ed|er|ers|or)|dead|died|deceased|[psc]mci|mcin?c",)
_MOST_STATES = 4
_MANY = 0.2
_PILED = 0.1
_ADVICE = (
    "A model of those who have converted predicts onset too early, and the last visit of the others is no "
    "onset. Give everyone's time to onset or to their last follow-up as --target, and the column that tells "
    "which as {event}. If every time is a true onset, pass --uncensored."
)


def event_flags(table: Table) -> list[str]:
    """The columns whose name or values say that they mark who has had an event."""

    def is_flag(column: str) -> bool:
        if len(pd.unique(table.text(column))) > 3 * _MOST_STATES:
            return False
        states = set(table.labels(column)) - {""}
        named = is_named(column, Role.EVENT, Role.CENSORED, Role.STATUS) or bool(spelt_like(_STATES, states))
        return named and 2 <= len(states) <= _MOST_STATES

    return [column for column in table.columns if is_flag(column)]


def refuse_if_censored(table: Table, target: str, y: np.ndarray) -> None:
    """Refuse a table that is plainly censored. `y` is the target in the rows asked for, NaN where blank."""
    if find_scale(target):  # An MMSE is no time, whatever stands beside it.
        return
    flags, blank = [column for column in event_flags(table) if column != target], np.isnan(y)
    is_time, at_end = is_named(target, Role.DURATION), y == np.nanmax(y)
    sure = [column for column in flags if is_named(column, Role.EVENT, Role.CENSORED)]
    if sure or (flags and (is_time or blank.mean() >= _MANY)):
        flag = (sure or flags)[0]
        found = f"{flag!r} ({listing(sorted(set(table.labels(flag)) - {''}))}) marks who has had an event"
    elif blank.mean() >= _MANY and is_time:
        flag, found = "COLUMN", f"{target!r} is blank in {blank.sum()} of {len(y)} rows"
    elif is_time and at_end.mean() >= _PILED and len(np.unique(y[~blank])) >= 2 / _PILED:
        flag, found = "COLUMN", f"{target!r} stops at {np.nanmax(y):g} in {at_end.sum()} of {len(y)} rows"
    else:
        return
    raise UserError(
        f"{table.name} looks censored: {found}. " + _ADVICE.format(event=f"--event {flag}[=VALUE]")
    )


def _event_condition(table: Table, asked: str, codes: MissingCodes) -> Condition:
    if not table.has(asked) and set(asked) & set("=<>"):
        condition = Condition.parse(asked)
        return condition._replace(column=table.find(condition.column))
    column = table.find(asked)
    states = set(read_categories(table, column, codes)) - {""}
    yes = next((pair[0] for pair in _YES_AND_NO if states <= set(pair)), None)
    if yes and not is_named(column, Role.CENSORED):
        return Condition(column, "=", yes)
    doubt = "1 may mean censored, as it does in CDISC" if yes else f"it holds {listing(sorted(states))}"
    raise UserError(
        f"Which value of {column!r} in {table.name} is the event? It cannot be taken to be 1, since {doubt}. "
        f"Say it, as in --event '{column}=VALUE'. Rows with any other value count as censored."
    )


@dataclass(frozen=True)
class Events:
    """For each row, whether its time ends in onset, and whether that is known."""

    condition: Condition
    happened: np.ndarray
    known: np.ndarray

    @classmethod
    def read(cls, table: Table, asked: str, codes: MissingCodes) -> "Events":
        """Read `--event`: a column, or a condition on one."""
        condition = _event_condition(table, asked, codes)
        known = read_categories(table, condition.column, codes) != ""
        return cls(condition, meeting(table, [condition], codes) & known, known)

    def take(self, rows: np.ndarray) -> "Events":
        """Some of the rows."""
        return Events(self.condition, self.happened[rows], self.known[rows])

    def check(self, target: str, y: np.ndarray) -> None:
        """Refuse the ways of writing a table that would lose the censored, or the events, unnoticed."""
        column, free, blank = self.condition.column, self.known & ~self.happened, np.isnan(y)
        if not free.any() and (unsaid := ~self.known & ~blank).any():
            raise UserError(
                f"{column!r} is blank in {unsaid.sum()} rows, and marks an event in all others. If those "
                "rows are censored, write 0 there; if their state is unknown, remove them."
            )
        if free.any() and self.happened.any() and blank[free].mean() - blank[self.happened].mean() > _MANY:
            raise UserError(
                f"{target!r} is blank in {blank[free].sum()} of the {free.sum()} rows without an event, and "
                "leaving them out would overstate the risk. Give them the time to their last follow-up."
            )

    def check_visits(self, target: str, y: np.ndarray, subjects: np.ndarray) -> None:
        """Refuse a table of visits whose time or event is not counted from each visit onward."""
        visits = pd.DataFrame({"y": y, "event": self.happened})[self.known & ~np.isnan(y)]
        by_subject = visits.groupby(subjects[visits.index])
        distinct = by_subject.nunique()[by_subject.size() > 1]
        if (distinct["event"] > 1).any() and (visits["y"][visits["event"]] <= 0).mean() > 0.8:
            raise UserError(
                f"{self.condition.column!r} changes between a subject's visits, as a state at each visit "
                "does. --event needs what happened by the end of follow-up, repeated in all of their rows."
            )
        if len(distinct) > _PILED * by_subject.ngroups and (distinct["y"] == 1).mean() > 0.9:
            raise UserError(
                f"{target!r} is the same at all of a subject's visits, so it is not the time from each "
                "visit. Subtract the visit's own time from it, or keep first visits only, with --where."
            )
