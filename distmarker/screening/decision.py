"""Asks of each candidate whether a locked rule holds: yes, no or check, and why."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distmarker.inputs.tables import MissingCodes, label_key
from distmarker.screening.candidates import Candidates
from distmarker.settings.conditions import Condition
from distmarker.store.rule import LockedRule

_SCORE_ROUNDING = 1e-6
"""A model's score moves by less with its batch, which must not put the subject at a cut-off outside it."""

Failure = tuple[int, str]
"""A row, and what it fails."""


def _outside(bound: Condition, values: np.ndarray, rounding: float = 0) -> Iterator[Failure]:
    at_limit = np.abs(values - bound.limit) <= rounding * max(1, abs(bound.limit))
    failing = ~np.isnan(values) & ~bound.holds(np.where(at_limit, bound.limit, values))
    for row in np.flatnonzero(failing).tolist():
        yield row, f"{bound.column} is {values[row]:.7g}, and must be {bound.operator} {bound.limit:.7g}"


def _other_labels(
    candidates: Candidates,
    column: str,
    asked: Sequence[Condition],
    known: Mapping[str, Any],
    codes: MissingCodes,
) -> Iterator[Failure]:
    """As in `--where`, the labels asked for with = are alternatives."""
    wanted, barred = (
        {label_key(c.value): c.value for c in asked if c.operator == own} for own in ("=", "!=")
    )
    if "limits" in known:
        sound = ~np.isnan(candidates.numbers(column, codes, known["limits"]))
    else:
        sound = np.ones(len(candidates), bool)
    seen = {*known["categories"], *wanted, *barred} if "categories" in known else None
    keys, texts = candidates.categories(column, codes, seen), candidates.table.text(column)
    for row in np.flatnonzero(sound & (keys != "")).tolist():
        if keys[row] in barred:
            yield row, f"{column} is {texts[row]}, which is excluded"
        elif wanted and keys[row] not in wanted:
            yield row, f"{column} is {texts[row]}, and must be {' or '.join(wanted.values())}"


def decide(
    locked: LockedRule, candidates: Candidates, modelled: Mapping[str, np.ndarray], codes: MissingCodes
) -> pd.DataFrame:
    """The ID, `eligible`, `reason` and each marker's value, given the scores of the rule's models.

    Any doubt gives `check`, even beside a criterion that fails: one slip in a row puts the rest in question.
    """
    rule, known = locked.rule, locked.record["columns"]

    def numbers(column: str) -> np.ndarray:
        if column in modelled:
            return modelled[column]
        return candidates.numbers(column, codes, known[column].get("limits"))

    markers = {column: numbers(column) for column in rule.reads}
    markers = {name: score.of(markers) for name, score in rule.scores.items()} | markers
    failures: list[Failure] = []
    labels = [own for own in rule.where if not own.is_bound]
    for column in dict.fromkeys(own.column for own in labels):
        asked = [own for own in labels if own.column == column]
        failures += _other_labels(candidates, column, asked, known[column], codes)
    for bound in (*(own for own in rule.where if own.is_bound), *rule.bounds):
        values = markers[bound.column] if bound.column in markers else numbers(bound.column)
        failures += _outside(bound, values, _SCORE_ROUNDING * (bound.column in modelled))

    reasons = [list(doubts) for doubts in candidates.doubts]
    for row, why in failures:
        reasons[row].append(why)
    answers = [
        "check" if doubts else "no" if own else "yes"
        for doubts, own in zip(candidates.doubts, reasons, strict=True)
    ]
    met = f"meets {locked.criteria}"
    return pd.DataFrame(
        {
            candidates.id_column: candidates.table.text(candidates.id_column),
            "eligible": answers,
            "reason": ["; ".join(own) or met for own in reasons],
        }
        | markers
    )


def counted(answers: pd.DataFrame) -> str:
    """How many got each answer."""
    return ", ".join(f"{(answers['eligible'] == own).sum()} {own}" for own in ("yes", "no", "check"))


def in_words(answers: pd.DataFrame) -> Iterator[str]:
    """A line for each candidate."""
    for name, eligible, reason, *values in answers.itertuples(index=False):
        known = [
            f"{marker} {value:.7g}"
            for marker, value in zip(answers.columns[3:], values, strict=True)
            if np.isfinite(value)
        ]
        yield f"{name}: {eligible} ({reason}). {', '.join(known)}".rstrip()
