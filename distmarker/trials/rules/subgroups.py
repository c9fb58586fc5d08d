"""Measures every subgroup of one search, in the cohort and in each resample."""

from dataclasses import dataclass, fields

import numpy as np

from distmarker.trials.bootstrap import Draws, resample
from distmarker.trials.follow_up.outcome import Outcome
from distmarker.trials.measures.measure import Columns, MeanDecline, Measure
from distmarker.trials.measures.regression import LessRegression, Regression, narrowing_by_luck
from distmarker.trials.rules.candidates import meeting
from distmarker.trials.rules.headline import Gains
from distmarker.trials.rules.search import Search

_TERMS_AT_ONCE = 2**18
"""Subgroups times subjects, or times resamples, that are held together."""


@dataclass(frozen=True)
class Subgroups:
    """The K subgroups of a search, among n eligible subjects. The first is everyone."""

    search: Search
    measure: Measure
    members: np.ndarray
    """(K, n) bool."""
    columns: Columns
    draws: Draws
    gains: Gains


def _joined(blocks: list[tuple[Draws, Columns]]) -> tuple[Draws, Columns]:
    draws = (np.concatenate([getattr(own, part.name) for own, _ in blocks], -1) for part in fields(Draws))
    return Draws(*draws), {name: np.concatenate([own[name] for _, own in blocks]) for name in blocks[0][1]}


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def measure_subgroups(
    search: Search, outcome: Outcome, measure: Measure, regression: Regression | None, counts: np.ndarray
) -> Subgroups:
    """`counts` (resamples, subjects) draw the subjects of the `regression`, or else the eligible."""
    who, rules = regression.who if regression else outcome.eligible, search.candidates.rules
    values = {name: column[who] for name, column in search.values.items()}
    picked, eligible = np.array([meeting(rule, values, who.sum()) for rule in rules]), outcome.eligible[who]
    members, amounts = picked[:, eligible], None
    if regression and isinstance(measure, MeanDecline):
        amounts = regression.amounts(picked, [search.reads(rule) for rule in rules], values)
    step, blocks = max(1, _TERMS_AT_ONCE // max(counts.shape)), []
    for block in (slice(first, first + step) for first in range(0, len(rules), step)):
        credited, weights = measure, counts if eligible.all() else counts[:, eligible]
        if amounts is not None and isinstance(measure, MeanDecline):
            credited, weights = LessRegression(measure, eligible, amounts[:, block]), counts
        terms, columns = credited.terms(members[block])
        blocks.append((resample(credited, terms, weights), columns))
    draws, columns = _joined(blocks)
    if amounts is not None:
        draws = draws.scaled(1 / narrowing_by_luck(columns))
    known = (members & measure.known).sum(1)
    return Subgroups(search, measure, members, columns, draws, Gains(draws, known, search.learning))
