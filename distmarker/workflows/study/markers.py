"""Gathers the markers of a study's enrichment into one table, with no score from a model's own subjects."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.cohorts.labels import read_target
from distmarker.errors import unknown
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.people import seen_among
from distmarker.inputs.tables import Table, parse_missing
from distmarker.inputs.trial_tables import offers
from distmarker.settings.analysis import pairs
from distmarker.settings.study import ONSET, Study, only
from distmarker.settings.trials import Enrich
from distmarker.workflows.rules import fixed_rules
from distmarker.workflows.study.onset_marker import beside_scans


@dataclass(frozen=True)
class Subjects:
    """The cohort's table, each row's subject and session, and the kinds of scan."""

    table: Table
    keys: list[tuple[str, str]]
    modalities: list[str]
    imaged: list[str]
    """The modalities that are scans, rather than features."""

    def check_modality(self, name: str) -> None:
        """Refuse a modality that the cohort lacks."""
        if name.casefold() not in map(str.casefold, self.modalities):
            raise unknown("modality", name, self.modalities, "The study")

    def visits(self, settings: Enrich) -> Table:
        """What tells the rows apart: the subject, and the session and the visits' time if there are any."""
        ids, sessions = zip(*self.keys, strict=True)
        columns = {settings.id or "subject": ids} | ({"session": sessions} if any(sessions) else {})
        times = [self.table.find(settings.time)] if self.table.has(settings.time) else []
        return Table(pd.DataFrame(columns).assign(**{name: self.table.text(name) for name in times}))


def columns_read(study: Study) -> list[str]:
    """The markers, and the columns that a learned score or a fixed rule reads."""
    assert study.enrich
    fixed = [name for rule in fixed_rules(study.enrich).rules for name in rule.reads]
    return list(dict.fromkeys([*study.enrich.reads, *fixed]))


def onset_markers(study: Study) -> list[str]:
    """The marker that the onset model gives, if the enrichment uses it."""
    assert study.enrich
    return [ONSET] if study.onset and not study.enrich.scores and ONSET in columns_read(study) else []


def imaging_markers(study: Study) -> list[str]:
    """The markers that the study scores itself. `rda:t1` is validation's rDA on one modality."""
    assert study.enrich
    own = study.methods
    by_modality = study.scores_from == "validation"
    return [m for m in columns_read(study) if (m.partition(":")[0] if by_modality else m).casefold() in own]


def enrich_settings(study: Study) -> Enrich:
    """The settings of `enrich`. Like its `score`, markers of two groups or of onset keep low values."""
    assert study.enrich
    directed = {name.casefold() for name, _ in pairs(study.enrich.keep)}
    searched = study.enrich.markers
    scores = imaging_markers(study) if study.marker and not study.marker.target else []
    low = [
        f"{name}=low"
        for name in scores + onset_markers(study)
        if name in searched and name.casefold() not in directed
    ]
    return only(Enrich, study.enrich, keep=[*study.enrich.keep, *low])


def marker_table(
    study: Study, subjects: Subjects | None, visits: Table, scored: Mapping[str, Table]
) -> Table:
    """The table that `enrich` takes as its scores. `scored` maps each imaging marker to its saved scores.

    It has the `onset_scores` too, if they are a marker. Columns that only the subject table has come along.
    Without any, and without an imaging marker, the onset scores or else the visits are the table,
    so that subjects with no scan are not lost.
    """
    from distmarker.inputs.follow_up.scores import flags

    assert study.enrich
    settings, imaging = study.enrich, imaging_markers(study)
    others = [name for name in columns_read(study) if name not in imaging + onset_markers(study)]
    for name in others:
        if not offers(visits, name) and not (subjects and subjects.table.has(name)):
            known = [*study.methods, *visits.columns, *(subjects.table.columns if subjects else ())]
            raise unknown("marker or column", name, known, "The study")
    wanted = [
        name for name in [*others, *(name for name, _ in pairs(settings.where))] if not offers(visits, name)
    ]
    if not subjects or not (imaging or wanted):
        return scored.get(ONSET, visits)
    ids, sessions = zip(*subjects.keys, strict=True)
    rows = pd.MultiIndex.from_arrays([ids, sessions])
    # With the scans' own times, a scan from after baseline cannot pass for a baseline one.
    frame = subjects.visits(settings).frame
    if ONSET in scored:
        frame[ONSET] = beside_scans(study, subjects.visits(settings), scored[ONSET])
    for name in wanted:
        frame[subjects.table.find(name)] = subjects.table.text(name)
    frame["in_training"] = frame["atypical"] = False
    for name in imaging:
        table = scored[name.partition(":")[0].casefold()]
        own = [table.text("subject"), table.text("session") if any(sessions) else [""] * len(table)]
        places = pd.MultiIndex.from_arrays(own).get_indexer(rows)
        assert (places >= 0).all()
        frame[name] = table.text(name if study.scores_from == "validation" else "score")[places]
        for flag in ("in_training", "atypical"):
            frame[flag] |= flags(table, flag)[places]
    if imaging and study.marker and study.marker.target and study.scores_from == "validation":
        frame["out_of_fold"] = True
    return Table(frame, "The study's scores")


def _stand_ins(study: Study, subjects: Subjects) -> dict[str, Table]:
    """Each row's number in place of its score, flagged where the model will have been trained."""
    assert study.marker
    for name in imaging_markers(study):
        for modality in filter(None, name.partition(":")[2].split("+")):
            subjects.check_modality(modality)
    frame = pd.DataFrame(subjects.keys, columns=["subject", "session"])
    frame = frame.assign(**dict.fromkeys(["score", *imaging_markers(study)], np.arange(len(frame))))
    if study.scores_from == "model":
        marker, codes = study.marker, parse_missing(study.marker.missing)
        labelled = np.isfinite(read_target(subjects.table, marker)[0])
        trained_on = labelled & rows_where(subjects.table, marker.where, codes)
        frame["in_training"] = seen_among(frame["subject"], frame["subject"][trained_on])
    return dict.fromkeys(study.methods, Table(frame))


def check_enrichment(
    study: Study, subjects: Subjects | None, visits: Table, scores: Table | None, onset: Mapping[str, Table]
) -> dict[tuple[str, str], float]:
    """Refuse now what `enrich` would refuse after the training: columns, times, IDs and the horizon.

    Returns the decline in the first outcome, by the subject and session of each baseline scan that counts.
    """
    from distmarker.inputs.follow_up.outcomes import read_follow_up

    if scores is None:
        scored = _stand_ins(study, subjects) if subjects and imaging_markers(study) else {}
        scores = marker_table(study, subjects, visits, {**scored, **onset})
    analysis = enrich_settings(study).analysis
    fixed = fixed_rules(analysis)
    population, outcomes = read_follow_up(
        visits if scores.frame.equals(visits.frame) else scores, visits, analysis, fixed.rules, fixed.subjects
    )
    if not subjects or not imaging_markers(study):
        return {}
    rows = population.markers[population.spelling[imaging_markers(study)[0]]][outcomes[0].eligible]
    return {
        subjects.keys[int(row)]: float(own)
        for row, own in zip(rows, outcomes[0].measure.decline, strict=True)
    }
