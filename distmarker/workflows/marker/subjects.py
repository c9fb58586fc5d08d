"""Reads labels and covariates from a cohort's table, and says who is left out and why."""

import logging
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.conditions import read_classes, rows_where
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.subject_ids import person_keys
from distmarker.inputs.tables import Table, parse_missing
from distmarker.markers import covariates, folds
from distmarker.markers.covariates import Design
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort

log = logging.getLogger("distmarker")

LEAST_PER_GROUP = 5


def subject_table(cohort: Cohort) -> Table:
    """The cohort's table."""
    return Table(cohort.table, "The cohort's table")


def leave_out(usable: np.ndarray, counts: dict[str, int], reason: str, kept: np.ndarray) -> None:
    """Narrow `usable` to `kept`, counting the rows that this removes under `reason`."""
    if removed := np.count_nonzero(usable & ~kept):
        counts[reason] = int(removed)
    usable &= kept


def scorable(
    cohort: Cohort, modalities: Iterable[str], columns: covariates.Covariates, counts: dict[str, int]
) -> np.ndarray:
    """Which rows have every modality and covariate."""
    usable = np.ones(len(cohort.subjects), bool)
    for name in modalities:
        leave_out(usable, counts, f"no {name} scan", cohort.modality(name).present)
    for name, values in columns.items():
        leave_out(usable, counts, f"no value of {name}", covariates.complete({name: values}, len(usable)))
    return usable


@dataclass(frozen=True)
class Subjects:
    """A cohort's rows as a marker sees them. Arrays have one entry per row of the cohort."""

    modalities: tuple[str, ...]
    usable: np.ndarray
    y: np.ndarray
    """1 for a usable control, 0 for a usable case, and otherwise NaN."""
    groups: np.ndarray
    """Rows that share a subject, a scan or a value of the grouping column share a number."""
    covariates: dict[str, np.ndarray]
    left_out: dict[str, int]

    @classmethod
    def read(cls, cohort: Cohort, settings: MarkerSettings) -> Self:
        """Read the table, and refuse it if a marker cannot be trained."""
        table, wanted = subject_table(cohort), [cohort.modality(name) for name in settings.modality]
        modalities = tuple(name for name, each in cohort.modalities.items() if each in wanted or not wanted)
        codes = parse_missing(settings.missing)
        for column in codes.by_column:
            table.find(column)
        controls, cases = read_classes(table, settings.label, settings.control, settings.case, codes)
        kinds = categorical_columns(table, settings.adjust)
        if table.find(settings.label) in kinds:
            raise UserError(
                f"Adjusting for the label {settings.label!r} would remove all that a marker learns."
            )
        columns, left_out = read_covariates(table, kinds, codes), dict[str, int]()
        usable = scorable(cohort, modalities, columns, left_out)
        leave_out(usable, left_out, "values outside --where", rows_where(table, settings.where, codes))
        labelled = usable.copy()
        leave_out(labelled, left_out, f"neither {settings.control} nor {settings.case}", controls | cases)
        keys = identities(cohort, modalities)
        if settings.group:
            keys.append(_alone_if_blank(table.labels(settings.group)))
        found = cls(
            modalities, usable, np.where(labelled, controls, np.nan), folds.linked(*keys), columns, left_out
        )
        found.require(found.labelled, LEAST_PER_GROUP, "Training", settings)
        return found

    @property
    def labelled(self) -> np.ndarray:
        """The rows of usable controls and cases."""
        return np.flatnonzero(np.isfinite(self.y))

    def require(self, rows: np.ndarray, least: int, purpose: str, settings: MarkerSettings) -> None:
        """Refuse unless `rows` hold enough independent controls and cases."""
        controls, cases = folds.groups_per_class(self.y[rows], self.groups[rows])
        if min(controls, cases) < least:
            others = "".join(f" {count} left out: {reason}." for reason, count in self.left_out.items())
            if settings.group:
                others += f" Each value of {settings.group!r} counts once; for sites, use --leave-site-out."
            raise UserError(
                f"{purpose} needs at least {least} subjects (or unrelated groups) of each class, and has "
                f"{controls} controls ({settings.control}) and {cases} cases ({settings.case}).{others}"
            )

    def split(self, training: np.ndarray, rows: np.ndarray) -> tuple[Split, Design]:
        """The split that learns from the cohort rows `training` and scores `rows`, which include them."""
        self._refuse_unlearned_categories(training, rows)
        design = Design.learn(self.covariates, training)
        matrix = design.matrix(self.covariates, rows)
        if self.covariates and 2 * matrix.shape[1] > len(training):
            raise UserError(
                f"--adjust needs {matrix.shape[1]} slopes per voxel, too many for {len(training)} "
                "training scans. Check that no column of IDs or dates is among the covariates."
            )
        return Split(
            rows, np.searchsorted(rows, training), self.y[training], self.groups[training], matrix
        ), design

    def _refuse_unlearned_categories(self, training: np.ndarray, rows: np.ndarray) -> None:
        """A fold cannot adjust a scan for a category, such as a site, that none of its training scans has."""
        for name, values in self.covariates.items():
            if values.dtype != object or not (unseen := set(values[rows]) - set(values[training])):
                continue
            sizes = Counter(values[self.labelled])
            rare = sorted(unseen | {category for category, size in sizes.items() if size == 1})
            counts = listing(f"{category!r} has {sizes[category]}" for category in rare)
            remedy = " ".join(f"--where {shlex.quote(f'{name}!={category}')}" for category in rare[:8])
            raise UserError(
                f"Too few controls and cases share a value of {name!r} to validate with --adjust: {counts}. "
                "A fold that holds them out has no scan left from which to learn their effect. "
                f"Leave them out with {remedy}, merge them with another {name}, or do not adjust for it."
            )

    def announce(self, settings: MarkerSettings) -> dict[str, int]:
        """Log who is used, and return the numbers of control and case scans."""
        counts = {"controls": int(np.sum(self.y == 1)), "cases": int(np.sum(self.y == 0))}
        log.info(
            "Scans: %d controls (%s) and %d cases (%s).",
            counts["controls"],
            settings.control,
            counts["cases"],
            settings.case,
        )
        for reason, count in self.left_out.items():
            log.info("Left out of training: %d with %s.", count, reason)
        for name, values in self.covariates.items():
            log.info("Adjusting for %s as %s.", name, "categories" if values.dtype == object else "a number")
        return counts


def _alone_if_blank(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == "", -1 - np.arange(len(labels)), np.unique(labels, return_inverse=True)[1])


def identities(cohort: Cohort, modalities: Iterable[str]) -> list[np.ndarray]:
    """Keys that are equal for rows of one person: the subject, and the scan under any ID."""
    return [*person_keys(cohort.table, cohort.subjects), *(_same_scan(cohort, name) for name in modalities)]


def _same_scan(cohort: Cohort, name: str) -> np.ndarray:
    modality = cohort.modality(name)
    return _alone_if_blank(modality.digests) if modality.originals is None else modality.originals
