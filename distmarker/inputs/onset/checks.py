"""Refuses features that give the target away, and says what a fit uses and leaves out."""

import logging
from typing import Any

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.tables import Table
from distmarker.onset.data import Data
from distmarker.onset.leaks import event_giveaways, giveaways

log = logging.getLogger("distmarker")

_WILD = 20
"""A value is wild this many times further from the median than the middle 90% is wide."""
_CHECKED_ROWS = 10_000
_REMEDY = (
    "so the model would be given the answer. Leave out whichever is not known before onset, with --exclude "
    "or by naming each --feature. If the relation is real, pass --allow-exact."
)


def refuse_giveaways(data: Data, sources: list[str], target: str) -> None:
    """`sources` names the column of each confounder."""
    data = data.take(np.arange(0, len(data), len(data) // _CHECKED_ROWS + 1))
    names, x = [*data.names, *sources], np.hstack([data.x, data.confounders])
    found = giveaways(x, data.y)
    if data.event is not None:  # An age at onset gives away the times of the converters only.
        found = found or giveaways(x[data.event], data.y[data.event])
    if culprits := list(dict.fromkeys(repr(names[column]) for column in found)):
        how = f"a linear combination of {listing(culprits)}" if culprits[1:] else f"{culprits[0]}, rescaled"
        raise UserError(f"The target {target!r} is {how}, {_REMEDY}")
    if data.event is not None and (found := event_giveaways(x, data.event)):
        raise UserError(f"Who has an event follows from {listing(repr(names[j]) for j in found)}, {_REMEDY}")


def name_wild_values(table: Table, x: np.ndarray, names: list[str]) -> None:
    """One mistyped value squeezes the rest of its feature together, and the model then ignores it."""
    low, middle, high = np.nanquantile(x, [0.05, 0.5, 0.95], axis=0)
    wild = (np.abs(x - middle) > _WILD * (high - low)) & (high > low)
    for feature in np.flatnonzero(wild.any(0)):
        row = int(wild[:, feature].argmax())
        log.warning(
            "%s: %r is %g, far from its median of %g. It is kept; if it is a mistake, correct or empty it.",
            table.place(row),
            names[feature],
            x[row, feature],
            middle[feature],
        )


def announce(facts: dict[str, Any]) -> None:
    """Say what is used and what is left out."""
    log.info("Features (%d): %s.", len(facts["features"]), listing(facts["features"], 200))
    for name, levels in facts["confounders"].items():
        log.info("Adjusting for %s as %s.", name, "a number" if levels is None else "categories")
    if facts["event"]:
        censored = facts["rows"] - facts["events"]
        log.info("%d rows end in onset (%s), and %d are censored.", facts["events"], facts["event"], censored)
    if facts["unusable_features"]:
        log.warning(
            "Left out as constant or more than half missing: %s.", listing(facts["unusable_features"], 50)
        )
    for reason, count in facts["left_out"].items():
        log.warning("Left out of the fit: %d rows %s.", count, reason)
    if facts["rows_without_target"] and not facts["event"]:
        log.warning(
            "If those have not converted yet, they are censored, and a model of the rest predicts onset too "
            "early: see --event."
        )
    if facts["missing_values"]:
        counts = listing((f"{name} {count}" for name, count in facts["missing_values"].items()), 50)
        log.warning("Missing values, filled with what the training rows lead one to expect: %s.", counts)
