"""Finds a trial's arms in a table, so that treated subjects are never pooled with the untreated unasked."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, named
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table

_UNTREATED = re.compile(r"placebo|pbo|control|untreated|sham|usual care|^none$", re.IGNORECASE)
_NO_ARM = re.compile(r"screen|scrnfail|not ?(assigned|assgn|treated|trt)|^$", re.IGNORECASE)
_PLACEBO = re.compile(r"placebo", re.IGNORECASE)
_REDCAP_ARM = re.compile(r"[_(]arm[_ ](\d+)", re.IGNORECASE)
_MOST_ARMS = 12


def _arms(table: Table, rows: np.ndarray) -> Iterator[tuple[str, Counter[str]]]:
    """Each column in which these rows have several arms, and how many rows each arm has."""
    groups = (c for c in named(Role.LABEL, table.columns) if any(map(_PLACEBO.search, set(table.text(c)))))
    for column in [*named(Role.ARM, table.columns), *groups]:
        arms = Counter(label for label in table.labels(column)[rows] if not _NO_ARM.search(label))
        if 1 < len(arms) <= _MOST_ARMS:
            yield column, arms
    for column in named(Role.VISIT_CODE_OR_DATE, table.columns):
        events = Counter(table.labels(column)[rows])
        if len({arm for event in events for arm in _REDCAP_ARM.findall(event)}) > 1:
            yield column, events


def _untreated(arms: Iterable[str]) -> str | None:
    found = [arm for arm in arms if _UNTREATED.search(arm)]
    return found[0] if len(found) == 1 else None


def untreated_arm(table: Table) -> str | None:
    """COLUMN=VALUE for the one arm that is named as untreated, where a table has several."""
    found = ((column, _untreated(arms)) for column, arms in _arms(table, np.arange(len(table))))
    return next((f"{column}={arm}" for column, arm in found if arm), None)


def refuse_pooled_arms(baselines: dict[Table, np.ndarray], chosen: Iterable[str]) -> None:
    """Refuse subjects, given as their baseline rows of each table, from several arms of a trial.

    `chosen` names the columns of `--where`. Whoever picks by an arm has asked for what they get.
    """
    found = [pair for table, rows in baselines.items() for pair in _arms(table, rows)]
    asked = {name_key(column) for column in chosen}
    if found and not named(Role.ARM, asked) and not any(name_key(column) in asked for column, _ in found):
        column, arms = found[0]
        raise UserError(
            f"The subjects are from {len(arms)} arms of {column!r}: "
            f"{listing(f'{arm} ({count})' for arm, count in sorted(arms.items()))}. A treatment changes the "
            f"course that a trial is sized on. Keep the untreated with --where "
            f"'{column}={_untreated(arms) or 'VALUE'}', or pool arms by giving a --where for each."
        )
