"""Turns the user's table into training data, or says why it cannot be used."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.covariates import categorical_columns, named_as_category
from distmarker.inputs.tables import Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild
from distmarker.onset.data import Data, check_size
from distmarker.onset.kernels.notation import named_features
from distmarker.onset.leaks import giveaways
from distmarker.onset.preparation import Preparation
from distmarker.settings.onset import OnsetSettings
from distmarker.workflows.onset.columns import find_levels, read_confounders, read_features
from distmarker.workflows.onset.subjects import find_subjects, is_bookkeeping

log = logging.getLogger("distmarker")

FEWEST_SUBJECTS = 20
_WILD = 20
"""A value is wild this many times further from the median than the middle 90% is wide."""


@dataclass(frozen=True)
class Training:
    """The rows that have a target. `rows` are their positions in the table, and `facts` go in the record."""

    data: Data
    rows: np.ndarray
    ids: np.ndarray | None
    facts: dict[str, Any]


def _feature_names(table: Table, settings: OnsetSettings, taken: set[str], adjust: list[str]) -> list[str]:
    """In the table's order, whatever the order of the options."""
    excluded = {table.find(name) for name in settings.exclude}
    if not settings.feature:
        others = [c for c in table.columns if c not in {*taken, *adjust, *excluded} and table.is_numeric(c)]
        return [c for c in others if not is_bookkeeping(table, c) and not named_as_category(c)]
    named = {table.find(name) for name in settings.feature} - excluded
    if clash := named & taken:
        raise UserError(
            f"{listing(map(repr, sorted(clash)))} is the target or an ID, and cannot be a feature too."
        )
    if clash := named & set(adjust):
        raise UserError(
            f"{listing(map(repr, sorted(clash)))} is both a feature and a confounder, and nothing is left of "
            "a column once it is adjusted for itself. Give it to --feature or to --adjust."
        )
    return [column for column in table.columns if column in named]


def _refuse_giveaways(data: Data, sources: list[str], target: str) -> None:
    names = [*data.names, *sources]
    found = giveaways(np.hstack([data.x, data.confounders]), data.y)
    if found:
        culprits = list(dict.fromkeys(repr(names[column]) for column in found))
        how = (
            f"a linear combination of {listing(culprits)}"
            if len(culprits) > 1
            else f"{culprits[0]}, rescaled"
        )
        raise UserError(
            f"The target {target!r} is {how}, so the model would be given the answer. Leave out whichever is "
            "not known before onset, with --exclude or by naming each --feature. If the relation is real, "
            "pass --allow-exact."
        )


def read_training(table: Table, settings: OnsetSettings) -> Training:
    """Check the table, and list what is used and what is left out."""
    codes, target = parse_missing(settings.missing), table.find(settings.target)
    for column in codes.by_column:
        table.find(column)
    wanted = np.flatnonzero(rows_where(table, settings.where, codes))
    y = table.take(wanted).numbers(target, codes)
    rows, y = wanted[~np.isnan(y)], y[~np.isnan(y)]
    check_size(len(rows))
    if not len(rows):
        raise UserError(f"Too few rows: {table.name} has none with a value of {target!r}.")
    table = table.take(rows)
    refuse_wild(table, target, y, codes)
    categorical = categorical_columns(table, settings.adjust)
    adjust = list(categorical)
    subjects = find_subjects(table, settings.model_copy(update={"adjust": adjust}))
    if target in adjust:
        raise UserError(f"{target!r} is the target, and cannot be a confounder too.")
    names = _feature_names(table, settings, {target, *subjects.tied_by}, adjust)
    check_size(len(rows), len(names))
    x, levels = read_features(table, names, codes), find_levels(table, categorical, codes)
    data = Data(x, np.empty((len(y), 0)), y, subjects.groups, tuple(names))
    data.check(repr(target), FEWEST_SUBJECTS)
    confounders, sources = read_confounders(table, levels, codes)
    data = Data(x, confounders, y, subjects.groups, tuple(names))
    # Only whether a column is usable is decided on all rows, and without looking at the target.
    usable = np.isfinite(Preparation.learn(data).scale) & (np.isnan(x).mean(0) <= 0.5)
    unusable = [name for name, fine in zip(names, usable, strict=True) if not fine]
    data = data.keep(np.flatnonzero(usable).tolist())
    if not data.names:
        found = f"only {listing(unusable)}, which are constant or mostly missing" if unusable else "none"
        raise UserError(f"A model needs numeric feature columns, and {table.name} has {found}.")
    if not settings.allow_exact:
        _refuse_giveaways(data, sources, target)
    if settings.kernel:
        named_features(settings.kernel, data.names)
    gaps = zip(
        [*data.names, *sources], np.isnan(np.hstack([data.x, confounders])).sum(0).tolist(), strict=True
    )
    facts = {
        "target": target,
        "id": subjects.id,
        "grouped_by": subjects.tied_by,
        "rows": len(rows),
        "subjects": int(subjects.groups.max()) + 1,
        "rows_without_target": len(wanted) - len(rows),
        "features": list(data.names),
        "unusable_features": unusable,
        "confounders": levels,
        "missing_values": {name: count for name, count in gaps if count},
    }
    _announce(facts)
    _name_wild_values(table, data)
    return Training(data, rows, table.text(subjects.id) if subjects.id else None, facts)


def _name_wild_values(table: Table, data: Data) -> None:
    """One mistyped value squeezes the rest of its feature together, and the model then ignores it."""
    low, middle, high = np.nanquantile(data.x, [0.05, 0.5, 0.95], axis=0)
    wild = (np.abs(data.x - middle) > _WILD * (high - low)) & (high > low)
    for feature in np.flatnonzero(wild.any(0)):
        row = int(wild[:, feature].argmax())
        log.warning(
            "%s: %r is %g, far from its median of %g. It is kept; if it is a mistake, correct or empty it.",
            table.place(row),
            data.names[feature],
            data.x[row, feature],
            middle[feature],
        )


def _announce(facts: dict[str, Any]) -> None:
    log.info("Features (%d): %s.", len(facts["features"]), listing(facts["features"], 200))
    for name, levels in facts["confounders"].items():
        log.info("Adjusting for %s as %s.", name, "a number" if levels is None else "categories")
    if facts["unusable_features"]:
        log.warning(
            "Left out as constant or more than half missing: %s.", listing(facts["unusable_features"], 50)
        )
    if facts["rows_without_target"]:
        log.warning(
            "%d rows have no %s, and are left out. If they have not converted yet, they are censored, and a "
            "model of the rest predicts onset too early.",
            facts["rows_without_target"],
            facts["target"],
        )
    if facts["missing_values"]:
        counts = listing((f"{name} {count}" for name, count in facts["missing_values"].items()), 50)
        log.warning("Missing values, filled with what the training rows lead one to expect: %s.", counts)
