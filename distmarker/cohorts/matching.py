"""Checks a cohort against a stored marker, so that it can be scored."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from distmarker.cluster import Runner
from distmarker.cohorts.labels import identities, leave_out, open_cohort, scorable, subject_table
from distmarker.cohorts.sites import sites_to_score
from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.covariates import read_covariates
from distmarker.inputs.people import seen_among
from distmarker.inputs.tables import parse_missing
from distmarker.markers.folds import linked
from distmarker.markers.models import harmonised_sites
from distmarker.markers.new_sites import NewSites
from distmarker.markers.placement import is_small
from distmarker.markers.preparation.covariates import Design
from distmarker.markers.scans import Scans
from distmarker.markers.scoring import Scored, score_scans
from distmarker.markers.sites import LEAST_REFERENCE
from distmarker.store.cohort import Cohort, Modality, in_words
from distmarker.store.folder import Location
from distmarker.store.model import Model

log = logging.getLogger("distmarker")


def _as_trained(model: Model, cohort: Cohort, name: str) -> Modality:
    """A cohort's modality. Features get the model's columns, matched by name."""
    features = model.features(name)
    return cohort.modality(name) if features is None else cohort.with_features(name, features)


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
    sites: np.ndarray | None
    """Each row's site, if the model harmonises."""
    new_sites: NewSites = field(default_factory=NewSites)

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
        known = harmonised_sites(model)
        sites = sites_to_score(table, model.record["site"], known)[rows] if known else None
        return cls(
            model, cohort, rows, design.matrix(columns, rows), scans, design.strangeness(columns, rows), sites
        )

    def take(self, places: np.ndarray) -> "Matched":
        """Some of the matched rows."""
        return replace(
            self,
            rows=self.rows[places],
            design=self.design[places],
            scans=[each.take(places) for each in self.scans],
            strangeness=self.strangeness[places],
            sites=None if self.sites is None else self.sites[places],
        )

    def knowing(self, new_sites: NewSites) -> "Matched":
        """The same, with sites that the model has been taught since it was trained."""
        known = [*harmonised_sites(self.model), *new_sites.names]
        sites = sites_to_score(subject_table(self.cohort), self.model.record["site"], known)
        return replace(self, sites=sites[self.rows], new_sites=new_sites)

    @property
    def unharmonised(self) -> np.ndarray:
        """Which rows are from a site whose effect the model should remove, and does not know."""
        if self.sites is None:
            return np.zeros(len(self.rows), bool)
        return ~np.isin(self.sites, [*harmonised_sites(self.model), *self.new_sites.names])

    @property
    def small(self) -> bool:
        """Whether scoring is quicker on threads. It is mostly reading, so that holds for larger jobs."""
        return is_small(self.cohort, self.model.grids, len(self.rows) // 32)

    def score(self, runner: Runner) -> Scored:
        """Run the marker."""
        runner.expect(self.model.folder.url, *([self.cohort.folder.url] if self.cohort.folder else []))
        if self.sites is not None and self.unharmonised.any():
            log.warning(
                "The model does not know the sites %s, so their scans are not harmonised. It learns a site "
                "from %d of its scans, with score --site-reference.",
                listing(repr(site) for site in sorted(set(self.sites[self.unharmonised]))),
                LEAST_REFERENCE,
            )
        scored = score_scans(runner, self.model, self.scans, self.design, self.sites, self.new_sites)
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
