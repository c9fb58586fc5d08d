"""Joins scores to visits, and records why each subject is left out."""

import logging
from collections import defaultdict

import numpy as np
import pandas as pd

from distmarker.errors import UserError, unknown
from distmarker.inputs.arms import refuse_pooled_arms
from distmarker.inputs.column_names import Role, is_named
from distmarker.inputs.conditions import meeting
from distmarker.inputs.follow_up.scores import baseline_rows, flags
from distmarker.inputs.follow_up.timeline import place_visits
from distmarker.inputs.subject_ids import align_subjects
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table, parse_missing, unmatched
from distmarker.inputs.trial_tables import tidy_tables
from distmarker.settings.conditions import Condition, conditions
from distmarker.settings.trials import Analysis
from distmarker.trials.follow_up.population import Population, leave_out, nobody_left
from distmarker.trials.follow_up.timeline import Timeline, at

log = logging.getLogger("distmarker")


def _never_varies(values: np.ndarray, timeline: Timeline) -> bool:
    """Whether a column is the same at all of each subject's visits, as one filled in afterwards is."""
    later = (timeline.months > 0) & (values != "")
    return bool(later.any() and (values == values[timeline.baseline][timeline.subject])[later].all())


def assemble(scores: Table, visits: Table, analysis: Analysis) -> tuple[Population, Table]:
    """Read each subject's markers at baseline, and pick the trial's population. Also the tidy visits."""
    codes = parse_missing(analysis.missing)
    chosen = [condition.column for condition in conditions(analysis.where)]
    scores, visits = tidy_tables(scores, visits, analysis, others=[*analysis.marker, *chosen])
    (scores, score_ids), (visits, visit_ids) = align_subjects(scores, visits, analysis.id)
    if strays := unmatched(score_ids, visit_ids):
        if not strays.shared:
            raise UserError(f"The IDs do not match. {strays.describe(scores.name, visits.name)} Check --id.")
        log.warning("%s", strays.describe(scores.name, visits.name))
    subjects = pd.Index(sorted({*score_ids, *visit_ids}), dtype=object)
    timeline, times = place_visits(visits, visit_ids, subjects, analysis, codes)
    scored = subjects.get_indexer(score_ids)
    rows = {
        visits: timeline.baseline,
        scores: baseline_rows(scores, visits, scored, timeline, times, analysis, codes),
    }

    def holder(column: str, first: Table, second: Table) -> Table:
        return second if second.has(column) and not first.has(column) else first

    def among(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, minlength=len(subjects)) > 0

    known = [*visits.columns, *scores.columns]
    for column in codes.by_column:  # Under a misspelt name, the codes would be averaged as values.
        if name_key(column) not in map(name_key, known):
            raise unknown("column", column, known, "--missing: the input")
    wanted: dict[tuple[Table, str], list[Condition]] = defaultdict(list)
    for condition in conditions(analysis.where):
        table = holder(condition.column, visits, scores)
        wanted[table, table.find(condition.column)].append(condition)
    sources = [(table := holder(name, scores, visits), table.find(name)) for name in analysis.marker]
    markers = {name: at(table.numbers(name, codes), rows[table]) for table, name in sources}

    reasons = np.full(len(subjects), "", object)
    leave_out(reasons, ~among(timeline.subject), "not in the visits table")
    leave_out(reasons, timeline.baseline < 0, "with no baseline visit")
    for (table, column), asked in wanted.items():
        inside = at(meeting(table, asked, codes), rows[table], False)
        leave_out(reasons, ~inside & (rows[table] >= 0), f"outside the population by {column}")
    leave_out(reasons, ~among(scored), "not in the scores table")
    leave_out(reasons, rows[scores] < 0, "with no score from baseline")
    leave_out(reasons, among(scored[flags(scores, "in_training")]), "used to train the marker")
    for name, values in markers.items():
        leave_out(reasons, np.isnan(values), f"with no {name} at baseline")
    if not (reasons == "").any():
        raise nobody_left("with a marker at baseline", reasons)
    refuse_pooled_arms({table: own[reasons == ""] for table, own in rows.items()}, chosen)

    notes = [
        f"{column} is the same at every visit of a subject. If it was filled in afterwards, as a final "
        "diagnosis is, it is hindsight that no trial has at enrolment, and these results are too hopeful."
        for table, column in dict.fromkeys([*wanted, *sources])
        if table is visits and not is_named(column, Role.ARM)
        if _never_varies(visits.labels(column), timeline)
    ]
    if untimed := int(np.isnan(times.months).sum()):
        notes.append(f"{untimed} visits have no {visits.find(analysis.time)}, and are not used.")
    atypical = at(flags(scores, "atypical"), rows[scores], False)
    return Population(timeline, markers, reasons, atypical, notes), visits
