"""Markers that predict a number in a study, above all the trial's own future decline."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from distmarker.cohorts.labels import read_target
from distmarker.errors import UserError
from distmarker.settings.analysis import pairs
from distmarker.settings.study import Study
from distmarker.store.cohort import Cohort
from distmarker.store.folder import fingerprint
from distmarker.trials.checks import correlation
from distmarker.workflows.study.markers import Subjects, imaging_markers

DECLINE = "decline"
_SAME_THING = 0.5
"""A target that correlates this strongly with decline says which end of its predictions to enrol."""

Declines = Mapping[tuple[str, str], float]
"""By the subject and session of a baseline scan. Positive is worse."""


def learns_decline(study: Study, subjects: Subjects | None) -> bool:
    """Whether the target is the decline that [enrich] measures, rather than a column of that name."""
    asked = study.marker and study.marker.target.casefold() == DECLINE
    return bool(asked and subjects and not subjects.table.has(DECLINE))


def check_decline(study: Study) -> None:
    """Refuse a study that cannot measure decline, or that would size its trial on fitted values."""
    if not (study.enrich and study.scores_from == "validation" and imaging_markers(study)):
        raise UserError(
            f"The subject table has no column {DECLINE!r}, so the target is the decline that [enrich] "
            "measures. That needs an [enrich] with one of the study's own markers, and without scores or "
            "scores_from = 'model': the final model has seen every subject's decline."
        )


def with_decline(cohort: Cohort, declines: Declines) -> Cohort:
    """The cohort with the column `DECLINE`, which is empty for any scan that is not a trial's baseline."""
    values = [declines.get(key, np.nan) for key in zip(cohort.subjects, cohort.sessions, strict=True)]
    column = pd.Series(values, cohort.table.index).map(repr).replace("nan", "")
    table = cohort.table.assign(**{DECLINE: column.astype(object)})
    return replace(cohort, table=table, fingerprint=fingerprint(cohort.fingerprint, column.tolist()))


def directed(study: Study, subjects: Subjects, declines: Declines) -> Study:
    """The study, told which end of its predictions declines, wherever the target says so."""
    assert study.enrich and study.marker
    decline = np.array([declines.get(key, np.nan) for key in subjects.keys])
    target = decline if learns_decline(study, subjects) else read_target(subjects.table, study.marker)[0]
    known = np.isfinite(decline) & np.isfinite(target)
    agreement = correlation(target[known], decline[known]) if known.sum() > 2 else 0
    if not abs(agreement) > _SAME_THING:
        return study
    given = {name.casefold() for name, _ in pairs(study.enrich.keep)}
    end = "high" if agreement > 0 else "low"
    searched = [name for name in imaging_markers(study) if name in study.enrich.markers]
    keep = [f"{name}={end}" for name in searched if name.casefold() not in given]
    return replace(study, enrich=study.enrich.model_copy(update={"keep": [*study.enrich.keep, *keep]}))
