"""The onset model's held-out predictions, as a marker of a study's enrichment."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, named
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.subject_ids import align_subjects, find_id
from distmarker.inputs.tables import Table, label_key, parse_missing
from distmarker.settings.study import ONSET, Study

log = logging.getLogger("distmarker")

_COVERED = 0.9
"""Markers are compared on the same subjects, so by default the onset table must have this share of scans."""


def onset_scores(study: Study, table: Table, held_out: Table | None = None) -> Table:
    """The onset table's subjects and visits, with their predictions; before the fit, with made-up ones."""
    assert study.onset and study.enrich
    if study.onset.resolved().selection == "split":
        raise UserError(f"The marker {ONSET!r} needs [onset] to hold out everyone in turn, not one split.")
    if held_out is None:
        rows = np.flatnonzero(rows_where(table, study.onset.where, parse_missing(study.onset.missing)))
        values = rows
    else:
        rows, values = held_out.numbers("row").astype(int) - 1, held_out.text("prediction")
    times = [table.find(study.enrich.time)] if table.has(study.enrich.time) else []
    columns = {study.enrich.id or "subject": find_id(table, study.onset.id)}
    columns |= {name: name for name in (*named(Role.SESSION, table.columns), *times)}
    frame = pd.DataFrame({name: table.text(column)[rows] for name, column in columns.items()})
    return Table(frame.assign(**{ONSET: values}), table.name)


def beside_scans(study: Study, scans: Table, scores: Table) -> np.ndarray:
    """The prediction for each row of `scans`: of that subject, at that visit; "" if there is none."""
    assert study.enrich
    sides = align_subjects(scans, scores, study.enrich.id or "subject")
    sessions = [named(Role.SESSION, table.columns)[:1] for table, _ in sides]
    times = [[study.enrich.time] * table.has(study.enrich.time) for table, _ in sides]
    visit: list[list[str]] = next(filter(all, (sessions, times)), [[], []])
    wanted, known = (
        pd.MultiIndex.from_arrays([ids, *([label_key(t) for t in table.text(c)] for c in columns)])
        for (table, ids), columns in zip(sides, visit, strict=True)
    )
    if not known.is_unique:
        raise UserError(
            f"{scores.name} has several rows for one subject, which cannot be matched to the scans. Give "
            f"both tables a column of sessions, or the column {study.enrich.time!r}."
        )
    return np.append(scores.text(ONSET), "")[known.get_indexer(wanted)]


def with_onset_marker(study: Study, scans: Table, table: Table) -> Study:
    """The study with the onset model after its default markers, if the model predicts the scanned people."""
    assert study.enrich
    with suppress(UserError):
        if (beside_scans(study, scans, onset_scores(study, table)) != "").mean() >= _COVERED:
            return replace(
                study, enrich=study.enrich.model_copy(update={"marker": [*study.enrich.marker, ONSET]})
            )
    log.info(
        "The onset model does not predict all who were scanned, so it is no marker unless [enrich] names it."
    )
    return study
