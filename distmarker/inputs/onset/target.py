"""Reads the target, and decides which rows are fitted."""

from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.conditions import meeting, rows_where
from distmarker.inputs.onset.censoring import Events, event_flags
from distmarker.inputs.tables import MissingCodes, Table
from distmarker.settings.conditions import conditions
from distmarker.settings.onset import OnsetSettings


@dataclass(frozen=True)
class Target:
    """The target `y` and its `events` in the rows that --where keeps, whose places are `wanted`.

    `fitted` marks those of them that can be used, and `left_out` counts the rest by reason. `predicted` has
    the places of the rows that get a held-out prediction: nobody is left out of those for having converted.
    """

    column: str
    wanted: np.ndarray
    y: np.ndarray
    events: Events | None
    fitted: np.ndarray
    left_out: dict[str, int]
    predicted: np.ndarray


def read_target(table: Table, settings: OnsetSettings, codes: MissingCodes) -> Target:
    """Read the target and the event."""
    column, wanted = table.find(settings.target), np.flatnonzero(rows_where(table, settings.where, codes))
    y, events = table.take(wanted).numbers(column, codes), None
    reasons, outcomes = {f"with no {column}": np.isnan(y)}, {column}
    if settings.event:
        events = Events.read(table, settings.event, codes).take(wanted)
        events.check(column, y)
        reasons[f"with no {events.condition.column}"] = ~events.known & ~np.isnan(y)
        reasons["at or after onset"] = events.happened & (y <= 0)
        reasons["with no follow-up after them"] = events.known & ~events.happened & (y <= 0)
    else:
        outcomes |= set(event_flags(table))
    asked = conditions(settings.where)
    if events and events.happened.all() and events.condition.column in (table.find(c.column) for c in asked):
        raise UserError(
            "--where keeps only rows with an event, which overstates the risk. Keep the censored."
        )
    fitted = ~np.any(list(reasons.values()), axis=0)
    if not fitted.any():
        raise UserError(f"Too few rows: {table.name} has none with a usable value of {column!r}.")
    left_out = {reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()}
    predicted = meeting(table, [c for c in asked if table.find(c.column) not in outcomes], codes)
    return Target(column, wanted, y, events, fitted, left_out, np.flatnonzero(predicted))
