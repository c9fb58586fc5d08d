"""Checks a cohort against a stored marker, so that it can be scored."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from distmarker.cluster import Runner
from distmarker.cohorts.labels import identities, leave_out, open_cohort, scorable, subject_table
from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.covariates import read_covariates
from distmarker.inputs.people import seen_among
from distmarker.inputs.tables import parse_missing
from distmarker.markers.folds import linked
from distmarker.markers.placement import is_small
from distmarker.markers.preparation.covariates import Design
from distmarker.markers.scans import Scans
from distmarker.markers.scoring import Scored, score_scans
from distmarker.store.cohort import Cohort, Modality, in_words
from distmarker.store.features import Features
from distmarker.store.folder import Location
from distmarker.store.model import Model

log = logging.getLogger("distmarker")


def _as_trained(model: Model, cohort: Cohort, name: str) -> Modality:
    """A cohort's modality. Features get the model's columns, matched by name."""
    if not model.record["modalities"][list(model.grids).index(name)].get("named"):
        return cohort.modality(name)
    return cohort.with_features(name, Features.from_json(model.modality(name).read_json("features.json")))


@dataclass(frozen=True)
class Matched:
    """A cohort that has been checked against a model."""

    model: Model
    cohort: Cohort
    rows: np.ndarray
    design: np.ndarray
    scans: list[Scans]
    strangeness: np.ndarray
    """How far each row's covariates lie from the training scans', as a multiple of the limit."""

    @classmethod
    def of(
        cls,
        model: Location | Model,
        cohort: Location | Cohort,
        *,
        where: Sequence[str] = (),
        missing: Sequence[str] = (),
    ) -> Self:
        """Match modalities by name and voxels by position, or refuse. Only the rows in `where` are scored."""
        model, cohort = model if isinstance(model, Model) else Model.open(model), open_cohort(cohort)
        if any(model.grids.values()) and model.preparation != cohort.preparation:
            raise UserError(
                f"The model's scans were prepared otherwise ({in_words(model.preparation)}) than the "
                f"cohort's ({in_words(cohort.preparation)}). Ingest these scans with --like MODEL."
            )
        design = Design(model.record["design"])
        kinds = {name: "categories" in term for name, term in design.terms.items()}
        table, codes = subject_table(cohort), parse_missing([*model.record["settings"]["missing"], *missing])
        for column in parse_missing(missing).by_column:
            table.find(column)
        columns, unscored = read_covariates(table, kinds, codes), dict[str, int]()
        usable = scorable(cohort, model.grids, columns, unscored)
        leave_out(usable, unscored, "values outside --where", rows_where(table, where, codes))
        rows = np.flatnonzero(usable)
        reasons = listing(f"{count} with {reason}" for reason, count in unscored.items())
        if not len(rows):
            raise UserError(f"No row of the cohort can be scored: {reasons}.")
        if unscored:
            log.warning("Left without a score: %s.", reasons)
        scans = [
            Scans.at(name, _as_trained(model, cohort, name), rows, grid, model.voxels(name))
            for name, grid in model.grids.items()
        ]
        return cls(
            model, cohort, rows, design.matrix(columns, rows), scans, design.strangeness(columns, rows)
        )

    @property
    def small(self) -> bool:
        """Whether scoring is quicker on threads. It is mostly reading, so that holds for larger jobs."""
        return is_small(self.cohort, self.model.grids, len(self.rows) // 32)

    def score(self, runner: Runner) -> Scored:
        """Run the marker."""
        runner.expect(self.model.folder.url, *([self.cohort.folder.url] if self.cohort.folder else []))
        scored = score_scans(runner, self.model, self.scans, self.design)
        if not np.isfinite(scored.logits).all():
            names = listing(self.cohort.subjects[self.rows[~np.isfinite(scored.logits)]])
            raise UserError(
                f"The scans of {names} have values too extreme to score. Check their scale factors."
            )
        return replace(scored, unlikeness=np.maximum(scored.unlikeness, self.strangeness))

    def in_training(self) -> np.ndarray:
        """Which of the cohort's rows have a subject, or a scan under any ID, that the model learned from."""
        trained = self.model.folder.read_json("training.json")
        seen = seen_among(self.cohort.subjects, trained["subjects"])
        for name, digests in trained["digests"].items():
            seen |= pd.Index(self.cohort.modality(name).digests).isin(set(digests) - {""})
        people = linked(*identities(self.cohort, self.model.grids))
        return np.isin(people, people[seen])

    def place(self, subject: str, session: str | None) -> int:
        """A subject's place among the scored rows."""
        subjects, sessions = self.cohort.subjects[self.rows], self.cohort.sessions[self.rows]
        if subject not in self.cohort.subjects:
            raise unknown("subject", subject, self.cohort.subjects, "The cohort")
        if subject not in subjects:
            raise UserError(
                f"{subject} has no map: it is outside --where, "
                "or lacks a scan or covariate that the model needs."
            )
        places = np.flatnonzero((subjects == subject) & (session is None or sessions == session))
        if len(places) != 1:
            known = listing(map(repr, sessions[subjects == subject]))
            raise UserError(f"Name one session of {subject} with --session: {known}.")
        return int(places[0])
