"""Reads labels and covariates from a cohort's table, and says who is left out and why."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from distmarker.cohorts.sites import site_column
from distmarker.errors import UserError
from distmarker.inputs.conditions import read_classes, rows_where
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.subject_ids import person_keys
from distmarker.inputs.tables import Table, parse_missing
from distmarker.inputs.wild_values import refuse_wild
from distmarker.markers import folds
from distmarker.markers.preparation import covariates
from distmarker.markers.subjects import LEAST_PER_GROUP, Subjects
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location


def open_cohort(cohort: Location | Cohort) -> Cohort:
    """The cohort at a path, or the one given."""
    return cohort if isinstance(cohort, Cohort) else Cohort.open(cohort)


def identified(cohort: Cohort) -> pd.DataFrame:
    """The cohort's subjects, and their sessions if it has any."""
    sessions = {"session": cohort.sessions} if any(cohort.sessions) else {}
    return pd.DataFrame({"subject": cohort.subjects, **sessions})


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


def _alone_if_blank(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == "", -1 - np.arange(len(labels)), np.unique(labels, return_inverse=True)[1])


def identities(cohort: Cohort, modalities: Iterable[str]) -> list[np.ndarray]:
    """Keys that are equal for rows of one person: the subject, and the scan under any ID."""
    return [*person_keys(cohort.table, cohort.subjects), *(_same_scan(cohort, name) for name in modalities)]


def _same_scan(cohort: Cohort, name: str) -> np.ndarray:
    modality = cohort.modality(name)
    return _alone_if_blank(modality.digests) if modality.originals is None else modality.originals


def read_target(table: Table, settings: MarkerSettings) -> tuple[np.ndarray, str]:
    """Each row's number, or 1 for a control and 0 for a case; and what to say of the rows with NaN."""
    codes = parse_missing(settings.missing)
    if settings.target:
        return table.numbers(settings.target, codes), f"no value of {table.find(settings.target)}"
    controls, cases = read_classes(table, settings.label, settings.control, settings.case, codes)
    return np.where(controls | cases, controls, np.nan), f"neither {settings.control} nor {settings.case}"


def read_subjects(cohort: Cohort, modalities: Iterable[str], settings: MarkerSettings) -> Subjects:
    """Read the table, and refuse it if a marker cannot be trained."""
    table, codes = subject_table(cohort), parse_missing(settings.missing)
    for column in codes.by_column:
        table.find(column)
    y, unlabelled = read_target(table, settings)
    kinds = categorical_columns(table, settings.adjust)
    if table.find(settings.predicted) in kinds:
        raise UserError(f"Adjusting for {settings.predicted!r} itself would remove all that a marker learns.")
    columns, left_out = read_covariates(table, kinds, codes), dict[str, int]()
    usable = scorable(cohort, modalities, columns, left_out)
    leave_out(usable, left_out, "values outside --where", rows_where(table, settings.where, codes))
    labelled = usable.copy()
    leave_out(labelled, left_out, unlabelled, np.isfinite(y))
    y = np.where(labelled, y, np.nan)
    if settings.target:
        refuse_wild(table, table.find(settings.target), y, codes)
    keys = identities(cohort, modalities)
    if settings.group:
        keys.append(_alone_if_blank(table.labels(settings.group)))
    site, groups = site_column(table, settings, columns), folds.linked(*keys)
    sites = table.labels(site) if site else None
    found = Subjects(
        usable, y, groups, columns, left_out, bool(settings.target), cohort.subjects, site, sites
    )
    found.require(found.labelled, LEAST_PER_GROUP, "Training", settings)
    if settings.harmonise:
        found.unharmonised()
    return found
