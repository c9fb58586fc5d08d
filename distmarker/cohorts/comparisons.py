"""Reads what a validation needs from a cohort's table: the baselines' columns and the groups."""

import logging
from collections import Counter
from dataclasses import replace

from distmarker.cohorts.labels import read_subjects, subject_table
from distmarker.cohorts.sources import open_source
from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, first_named
from distmarker.inputs.conditions import group_names
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.open_ended import limit
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import MissingCodes, Table, parse_missing
from distmarker.markers.method import METHODS, find_method
from distmarker.markers.preparation.covariates import Covariates
from distmarker.markers.validation.comparison import Comparison
from distmarker.markers.validation.repeats import lay_out
from distmarker.markers.validation.results import Validation
from distmarker.settings.markers import DEMOGRAPHICS, SITE, ValidateSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location

log = logging.getLogger("distmarker")


def _limits_as_numbers(table: Table, columns: list[str], codes: MissingCodes) -> MissingCodes:
    """Read an age of 89+ as 89 unless told otherwise: a baseline nobody asked for must not stop a run."""
    readings = dict(codes.open_ended)
    for column in columns:
        for cell, count in Counter(table.text(column)).items():
            if (number := limit(cell)) and codes.reading(column, cell) is None:
                readings[name_key(column), name_key(cell)] = float(number)
                log.info(
                    f"The baseline reads {column} {cell!r} as {number}, in {count} of {len(table)} rows. "
                    f"For another number, pass --missing '{column}={cell} as NUMBER'."
                )
    return replace(codes, open_ended=readings)


def _baselines(table: Table, settings: ValidateSettings) -> dict[str, Covariates]:
    """The columns of each baseline that sees no scan."""
    if DEMOGRAPHICS not in settings.methods:
        return {}
    label = table.find(settings.predicted)
    named = (first_named(role, table.columns) for role in (Role.AGE, Role.SEX))
    columns = settings.demographics or [name for name in named if name and name != label]
    if DEMOGRAPHICS in settings.method and not columns:
        raise UserError("The table has no age or sex for the baseline. Name its columns with --demographics.")
    kinds = categorical_columns(table, columns)
    if label in kinds:
        raise UserError(f"{label!r} is what is predicted, so it cannot be one of the baseline's columns.")
    codes = parse_missing(settings.missing)
    if not settings.demographics:
        codes = _limits_as_numbers(table, [name for name in kinds if not kinds[name]], codes)
    return {DEMOGRAPHICS: read_covariates(table, kinds, codes)} if kinds else {}


def read_validation(cohort: Location | Cohort, settings: ValidateSettings) -> Validation:
    """Check a validation's inputs, and lay out its folds."""
    asked = {name: find_method(name) for name in settings.methods if name != DEMOGRAPHICS}
    methods = {name: asked[name](settings) for name in METHODS if name in asked}
    source = open_source(cohort, settings)
    table, subjects = subject_table(source.cohort), read_subjects(source.cohort, source.modalities, settings)
    baselines = _baselines(table, settings)
    if subjects.sites is not None and subjects.several_sites:
        baselines[SITE] = {SITE: subjects.sites}
    codes = parse_missing(settings.missing)
    labels = (
        group_names(table, settings.label, settings.control, settings.case, codes) if settings.label else None
    )
    return Validation(Comparison(source, methods, baselines), subjects, labels, *lay_out(subjects, settings))
