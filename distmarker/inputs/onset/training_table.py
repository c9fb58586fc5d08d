"""Turns the user's table into training data, or says why it cannot be used."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.covariates import categorical_columns, named_as_category
from distmarker.inputs.onset.censoring import event_flags, refuse_if_censored
from distmarker.inputs.onset.checks import announce, name_wild_values, refuse_giveaways
from distmarker.inputs.onset.columns import find_levels
from distmarker.inputs.onset.rows import Reader
from distmarker.inputs.onset.subjects import Subjects, find_subjects, is_bookkeeping
from distmarker.inputs.onset.target import Target, read_target
from distmarker.inputs.onset.visits import History
from distmarker.inputs.people import people
from distmarker.inputs.tables import Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild
from distmarker.onset.data import Data, check_size
from distmarker.onset.forecast import UNBOUNDED
from distmarker.onset.kernels.notation import named_features
from distmarker.onset.prediction import Rows
from distmarker.onset.preparation import Preparation
from distmarker.settings.onset import OnsetSettings

FEWEST_SUBJECTS = 20


@dataclass(frozen=True)
class Training:
    """The fitted rows, at `places` in the table; the `others` that are predicted; the record's `facts`."""

    reader: Reader
    data: Data
    places: np.ndarray
    others: Rows
    other_places: np.ndarray
    facts: dict[str, Any]

    def ids(self, places: np.ndarray) -> np.ndarray | None:
        """The IDs at these places of the table, if it has any."""
        return self.reader.table.text(self.reader.id_column)[places] if self.reader.id_column else None


def _feature_names(table: Table, settings: OnsetSettings, taken: set[str], adjust: list[str]) -> list[str]:
    """In the table's order, whatever the order of the options."""
    excluded = {table.find(name) for name in settings.exclude}
    if not settings.feature:
        excluded |= set(event_flags(table) if settings.event else ())  # Another outcome is hindsight too.
        others = [c for c in table.columns if c not in {*taken, *adjust, *excluded} and table.is_numeric(c)]
        return [c for c in others if not is_bookkeeping(table, c) and not named_as_category(c)]
    named = {table.find(name) for name in settings.feature} - excluded
    if clash := named & taken:
        raise UserError(
            f"{listing(map(repr, sorted(clash)))} is the outcome or an ID, and cannot be a feature too."
        )
    if clash := named & set(adjust):
        raise UserError(
            f"{listing(map(repr, sorted(clash)))} is both a feature and a confounder, and nothing is left of "
            "a column once it is adjusted for itself. Give it to --feature or to --adjust."
        )
    return [column for column in table.columns if column in named]


def _find_columns(
    table: Table, settings: OnsetSettings, target: Target
) -> tuple[Reader, Subjects, list[str]]:
    """How to read the table, who is who among the fitted rows, and the features with their rates."""
    codes, places = parse_missing(settings.missing), target.wanted[target.fitted]
    fitted, outcomes = table.take(places), {target.column}
    outcomes |= {target.events.condition.column} if target.events else set()
    categorical = categorical_columns(fitted, settings.adjust)
    if clash := outcomes & set(categorical):
        raise UserError(f"{clash.pop()!r} is the target or the event, and cannot be a confounder too.")
    subjects = find_subjects(fitted, settings.model_copy(update={"adjust": list(categorical)}))
    names = _feature_names(fitted, settings, {*outcomes, *subjects.tied_by}, list(categorical))
    check_size(len(places), len(names))
    reader = Reader(table, subjects.id, find_levels(table.take(target.predicted), categorical, codes), codes)
    if settings.time:
        if subjects.id is None:
            raise UserError("--time follows each subject from visit to visit. Name their column with --id.")
        history = History.find(table.take(reader.visits_of(places)), subjects.id, settings.time, names, codes)
        reader, names = replace(reader, history=history), [*names, *history.sources]
    if target.events and subjects.id is not None:
        target.events.check_visits(target.column, target.y, people(table.text(subjects.id)[target.wanted]))
    return reader, subjects, names


def _usable(data: Data, rates: list[str]) -> list[int]:
    """Only this is decided on all rows, and without looking at the target. A first visit has no rate."""
    complete_enough = (np.isnan(data.x).mean(0) <= 0.5) | np.isin(data.names, rates)
    varies = np.isfinite(Preparation.learn(replace(data, event=None)).scale)
    return np.flatnonzero(varies & complete_enough).tolist()


def read_training(table: Table, settings: OnsetSettings) -> Training:
    """Check the table, and list what is used and what is left out."""
    codes = parse_missing(settings.missing)
    for column in codes.by_column:
        table.find(column)
    target = read_target(table, settings, codes)
    places, y = target.wanted[target.fitted], target.y[target.fitted]
    check_size(len(places))
    refuse_wild(table.take(places), target.column, y, codes)
    low, high = settings.stated_bounds or UNBOUNDED
    if (outside := (y < low) | (y > high)).any():
        raise UserError(
            f"{table.place(int(places[outside.argmax()]))}: {target.column!r} is {y[outside][0]:g}, outside "
            f"--bounds {settings.bounds}. Correct the value or the bounds."
        )
    reader, subjects, names = _find_columns(table, settings, target)
    rows, event = reader.rows(names, places), target.events.happened[target.fitted] if target.events else None
    data = Data(rows.x(names), rows.confounders, y, subjects.groups, tuple(names), event)
    data.check(repr(target.column), FEWEST_SUBJECTS)
    data = data.keep(_usable(data, rows.rates))
    unusable, measured = (
        [n for n in names if n not in data.names],
        [n for n in data.names if n not in rows.rates],
    )
    if not measured:
        found = f"only {listing(unusable)}, which are constant or mostly missing" if unusable else "none"
        raise UserError(f"A model needs numeric feature columns, and {table.name} has {found}.")
    if not settings.allow_exact:
        refuse_giveaways(data, rows.sources, target.column)
    if not settings.event and not settings.uncensored:
        refuse_if_censored(table, target.column, target.y)
    if settings.kernel:
        named_features(settings.kernel, data.names)
    facts = {
        "target": target.column,
        "event": str(target.events.condition) if target.events else None,
        "id": subjects.id,
        "grouped_by": subjects.tied_by,
        "rows": len(places),
        "subjects": int(subjects.groups.max()) + 1,
        "events": None if event is None else int(event.sum()),
        "rows_without_target": int(np.isnan(target.y).sum()),
        "left_out": target.left_out,
        "features": list(data.names),
        "unusable_features": unusable,
        "confounders": reader.levels,
        "history": reader.history and asdict(reader.history),
        "missing_values": {name: int(count) for name, count in rows.gaps(data.names).sum().items() if count},
    }
    announce(facts)
    name_wild_values(table.take(places), rows.x(measured), measured)
    others = np.setdiff1d(target.predicted, places)
    return Training(reader, data, places, reader.rows(data.names, others), others, facts)
