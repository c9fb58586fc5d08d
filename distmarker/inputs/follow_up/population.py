"""Joins scores to visits, reads each subject's baseline, and records why any is left out."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distmarker.errors import UserError, unknown
from distmarker.inputs.arms import refuse_pooled_arms
from distmarker.inputs.column_names import Role, is_named
from distmarker.inputs.conditions import meeting
from distmarker.inputs.follow_up.earlier_subjects import digests
from distmarker.inputs.follow_up.scores import baseline_rows, flags
from distmarker.inputs.follow_up.timeline import place_visits
from distmarker.inputs.known_values import known_values
from distmarker.inputs.subject_ids import align_subjects
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table, parse_missing, unmatched
from distmarker.inputs.trial_tables import tidy_tables
from distmarker.settings.analysis import Analysis
from distmarker.settings.conditions import Condition, conditions
from distmarker.trials.follow_up.population import Criterion, Population, leave_out, nobody_left
from distmarker.trials.follow_up.timeline import at

log = logging.getLogger("distmarker")
_MOST_CATEGORIES = 10
"""A column of numbers with more values than this is a measurement."""


class _Joined:
    """Both tables, with each subject's baseline row in each."""

    def __init__(self, scores: Table, visits: Table, analysis: Analysis) -> None:
        self.codes = codes = parse_missing(analysis.missing)
        (scores, score_ids), (visits, visit_ids) = align_subjects(scores, visits, analysis.id)
        if strays := unmatched(score_ids, visit_ids):
            described = strays.describe(scores.name, visits.name)
            if not strays.shared:
                raise UserError(f"The IDs do not match. {described} Check --id.")
            log.warning("%s", described)
        self.scores, self.visits = scores, visits
        self.subjects = pd.Index(sorted({*score_ids, *visit_ids}), dtype=object)
        self.timeline, self.times = place_visits(visits, visit_ids, self.subjects, analysis, codes)
        self.scored = self.subjects.get_indexer(score_ids)
        scanned = baseline_rows(scores, visits, self.scored, self.timeline, self.times, analysis, codes)
        self.rows = {visits: self.timeline.baseline, scores: scanned}
        known = [*visits.columns, *scores.columns]
        for column in codes.by_column:  # Under a misspelt name, the codes would be averaged as values.
            if name_key(column) not in map(name_key, known):
                raise unknown("column", column, known, "--missing: the input")

    def find(self, column: str, first: Table) -> tuple[Table, str]:
        """The table that has a column, `first` if both do, and its spelling there."""
        second = self.scores if first is self.visits else self.visits
        table = second if second.has(column) and not first.has(column) else first
        return table, table.find(column)

    def numbers(self, table: Table, column: str) -> np.ndarray:
        """Per subject, at baseline."""
        return at(table.numbers(column, self.codes), self.rows[table])

    def described(self, table: Table, column: str, *, as_number: bool) -> dict[str, Any]:
        """A column's ordinary values at baseline, and which command `scored` its table, if one did."""
        rows, scored = self.rows[table], "validate" if flags(table, "out_of_fold").any() else ""
        known = known_values(table.take(rows[rows >= 0]), column, self.codes, as_number=as_number)
        return known | {"scored": scored or ("score" if table.has("in_training") else "")}

    def among(self, numbers: np.ndarray) -> np.ndarray:
        """A mask of the subjects with these numbers."""
        return np.bincount(numbers, minlength=len(self.subjects)) > 0

    def never_varies(self, column: str) -> bool:
        """Whether a column is the same at all of each subject's visits, as one filled in afterwards is."""
        values, timeline = self.visits.labels(column), self.timeline
        later = (timeline.months > 0) & (values != "") & (timeline.rule != "timed")
        return bool(later.any() and (values == values[timeline.baseline][timeline.subject])[later].all())


def _apply_where(
    joined: _Joined, wanted: dict[tuple[Table, str], list[Condition]], reasons: np.ndarray, others: np.ndarray
) -> Iterator[Criterion]:
    """Give each subject outside a reason, and mark in `others` those who were never to be screened."""
    for (table, column), asked in sorted(wanted.items(), key=lambda item: any(c.is_bound for c in item[1])):
        rows, is_bound = joined.rows[table], any(condition.is_bound for condition in asked)
        inside = at(meeting(table, asked, joined.codes), rows, False)
        why = "failing the entry criterion on" if is_bound else "outside the population by"
        values = joined.numbers(table, column) if is_bound or table.is_numeric(column) else None
        if is_bound and values is not None:
            leave_out(reasons, np.isnan(values) & (rows >= 0), f"with no {column} at baseline")
        leave_out(reasons, ~inside & (rows >= 0), f"{why} {column}")
        if values is not None and (is_bound or len(np.unique(values)) > _MOST_CATEGORIES):
            others |= np.isnan(values)
            yield Criterion(values, inside, is_bound)
        else:
            others |= ~inside


def _notes(joined: _Joined, columns: list[tuple[Table, str]], analysis: Analysis) -> Iterator[str]:
    for table, column in dict.fromkeys(columns):
        if table is joined.visits and not is_named(column, Role.ARM) and joined.never_varies(column):
            yield (
                f"{column} is the same at every visit of a subject. If it was filled in afterwards, as a "
                "final diagnosis is, it is hindsight that no trial has at enrolment, and these results are "
                "too hopeful."
            )
    if untimed := int(np.isnan(joined.times.months).sum()):
        yield f"{untimed} visits have no {joined.visits.find(analysis.time)}, and are not used."


def assemble(
    scores: Table, visits: Table, analysis: Analysis, also: Sequence[str] = (), earlier: Collection[str] = ()
) -> tuple[Population, Table]:
    """The trial's population, and the visits as a tidy table.

    `also` names further columns to read at baseline, and `earlier` has the digests of subjects to leave out.
    """
    chosen, asked = [condition.column for condition in conditions(analysis.where)], [*analysis.reads, *also]
    columns = analysis.model_copy(update={"outcome": analysis.outcome_columns})
    joined = _Joined(*tidy_tables(scores, visits, columns, others=[*asked, *chosen]), analysis)
    scores, visits, rows = joined.scores, joined.visits, joined.rows
    wanted: dict[tuple[Table, str], list[Condition]] = defaultdict(list)
    for condition in conditions(analysis.where):
        wanted[joined.find(condition.column, visits)].append(condition)
    sources = {name: joined.find(name, scores) for name in asked}
    markers = {column: joined.numbers(table, column) for table, column in sources.values()}

    reasons = np.full(len(joined.subjects), "", object)
    leave_out(reasons, ~joined.among(joined.timeline.subject), "not in the visits table")
    leave_out(reasons, joined.timeline.baseline < 0, "with no baseline visit")
    others = reasons != ""
    criteria = list(_apply_where(joined, wanted, reasons, others))
    trained = joined.among(joined.scored[flags(scores, "in_training") & ~flags(scores, "out_of_fold")])
    seen = pd.Index(digests(joined.subjects)).isin(list(earlier)) if earlier else np.zeros(len(reasons), bool)
    leave_out(reasons, seen, "among those in whom the rule was found")
    leave_out(reasons, ~joined.among(joined.scored), "not in the scores table")
    leave_out(reasons, rows[scores] < 0, "with no score from baseline")
    leave_out(reasons, trained, "used to train the marker")
    for name, values in markers.items():
        leave_out(reasons, np.isnan(values), f"with no {name} at baseline")
    if not (reasons == "").any():
        advice = (
            " A rule is confirmed in other subjects: if these are others, give them other IDs, or use --rule."
        )
        raise UserError(f"{nobody_left('with a marker at baseline', reasons)}{advice * bool(seen.any())}")
    refuse_pooled_arms({table: own[reasons == ""] for table, own in rows.items()}, chosen)

    scored = {column: markers[column][reasons == ""] for table, column in sources.values() if table is scores}
    cross_fitted = frozenset(scored if flags(scores, "out_of_fold").any() else ())
    from_model = scored if scores.has("in_training") else {}
    described = {
        condition.column: joined.described(*source, as_number=any(each.is_bound for each in own))
        for source, own in wanted.items()
        for condition in own
    }
    for name, (table, column) in sources.items():
        described[name] = described[column] = joined.described(table, column, as_number=True)
    population = Population(
        ids=joined.subjects.to_numpy(),
        timeline=joined.timeline,
        markers=markers,
        spelling={name: column for name, (_, column) in sources.items()},
        columns=described,
        criteria=criteria,
        candidates=~(others | trained | seen),
        reasons=reasons,
        atypical=at(flags(scores, "atypical"), rows[scores], False),
        notes=list(_notes(joined, [*wanted, *sources.values()], analysis)),
        cross_fitted=cross_fitted,
        predictions=cross_fitted
        | {name for name, own in from_model.items() if own.min() < 0 or own.max() > 1},
    )
    return population, visits
