"""Scores a cohort with a stored marker."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from distmarker.cluster import Runner, open_runner
from distmarker.errors import UserError, listing
from distmarker.inputs.conditions import rows_where
from distmarker.inputs.covariates import read_covariates
from distmarker.inputs.people import seen_among
from distmarker.inputs.tables import parse_missing
from distmarker.markers.calibration import Calibration
from distmarker.markers.covariates import Design
from distmarker.markers.folds import linked
from distmarker.markers.link import logistic
from distmarker.settings.compute import Compute
from distmarker.store.cohort import Cohort, in_words
from distmarker.store.folder import Location
from distmarker.store.model import Model
from distmarker.workflows.csv_output import check_csv, write_csv
from distmarker.workflows.marker.placement import is_small
from distmarker.workflows.marker.scans import Scans, open_cohort
from distmarker.workflows.marker.scoring import mkl_output, read_modality
from distmarker.workflows.marker.subjects import identities, leave_out, scorable, subject_table

log = logging.getLogger("distmarker")


@dataclass(frozen=True)
class Scored:
    """A marker's view of the rows that it can score. Lists are by modality."""

    logits: np.ndarray
    levels: list[np.ndarray]
    unlikeness: np.ndarray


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
        if model.preparation != cohort.preparation:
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
            Scans.at(name, cohort.modality(name), rows, grid, model.voxels(name))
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
        model, record = self.model, self.model.record
        runner.expect(model.folder.url, *([self.cohort.folder.url] if self.cohort.folder else []))
        read = [read_modality(runner, model, m, scans, self.design) for m, scans in enumerate(self.scans)]
        levels = [each["levels"] for each in read]
        if record["method"] == "rda":
            raw = record["intercept"] + sum(each["raw"] for each in read)
        else:
            raw = mkl_output(runner, model, self.scans, levels, self.design)
        logits = Calibration.from_json(record["calibration"]).logits(raw, levels, self.design)
        if not np.isfinite(logits).all():
            names = listing(self.cohort.subjects[self.rows[~np.isfinite(logits)]])
            raise UserError(
                f"The scans of {names} have values too extreme to score. Check their scale factors."
            )
        return Scored(logits, levels, np.max([self.strangeness, *(each["unlikeness"] for each in read)], 0))

    def in_training(self) -> np.ndarray:
        """Which of the cohort's rows have a subject, or a scan under any ID, that the model learned from."""
        trained = self.model.folder.read_json("training.json")
        seen = seen_among(self.cohort.subjects, trained["subjects"])
        for name, digests in trained["digests"].items():
            seen |= pd.Index(self.cohort.modality(name).digests).isin(set(digests) - {""})
        people = linked(*identities(self.cohort, self.model.grids))
        return np.isin(people, people[seen])


def identified(cohort: Cohort) -> pd.DataFrame:
    """The cohort's subjects, and their sessions if it has any."""
    sessions = {"session": cohort.sessions} if any(cohort.sessions) else {}
    return pd.DataFrame({"subject": cohort.subjects, **sessions})


def score(
    model: Location | Model,
    cohort: Location | Cohort,
    out: Location | None = None,
    *,
    missing: Sequence[str] = (),
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Score every row of a cohort, and write the table to `out` if given.

    `score` runs from 0 to 1, control-like; it is empty for a row that lacks a modality or a covariate.
    `atypical` marks scans unlike the training set, whose `unlikeness` is above 1.
    `missing` adds to the codes for missing values that the model was trained with.
    """
    check_csv(out, overwrite, inputs=[model, cohort])
    matched = Matched.of(model, cohort, missing=missing)
    with open_runner(compute, small=matched.small) as runner:
        scored = matched.score(runner)
    table = identified(matched.cohort)
    table["score"] = pd.Series(logistic(scored.logits), matched.rows)
    table["in_training"] = matched.in_training()
    unlikeness = pd.Series(scored.unlikeness, matched.rows).reindex(table.index)
    table["atypical"], table["unlikeness"] = unlikeness > 1, unlikeness.round(3)
    if table["atypical"].any():
        log.warning(
            "Unlike the training scans, so check their orientation, registration, tracer and covariates "
            "before trusting their scores: %s.",
            listing(table["subject"][table["atypical"]]),
        )
    return write_csv(out, table)
