"""Works out which rows belong together, so that no subject or family is on both sides of a split."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from distmarker.errors import UserError
from distmarker.inputs.column_names import Role, ends_in_id, is_named, named
from distmarker.inputs.people import kept_together, people
from distmarker.inputs.subject_ids import (
    find_id,
    id_candidates,
    is_row_numbers,
    looks_like_id,
    person_columns,
)
from distmarker.inputs.tables import Table
from distmarker.settings.onset import OnsetSettings

log = logging.getLogger("distmarker")


def _named_like_id(column: str) -> bool:
    return is_named(column, Role.PERSON, Role.ID, Role.FAMILY) or ends_in_id(column)


def is_bookkeeping(table: Table, column: str) -> bool:
    """Whether a column names or numbers subjects, visits or rows, and so is no feature unless asked for."""
    return _named_like_id(column) or is_named(column, Role.SESSION) or is_row_numbers(table, column)


def _repeats(table: Table, column: str) -> int:
    """How many rows repeat an earlier row's value."""
    cells = table.text(column)
    return int(pd.Series(cells[cells != ""]).duplicated().sum())


def _numbered_in_runs(table: Table, column: str) -> bool:
    """Whether a column has many whole numbers, each in one run of rows, as numeric IDs are listed."""
    cells = table.text(column)
    if len(set(cells)) < max(10, len(table) / 15) or not all(cell.isdecimal() for cell in cells):
        return False
    steps = np.diff(cells.astype(float))
    in_runs = np.count_nonzero(steps) + 1 == len(set(cells))
    return bool(in_runs and ((steps >= 0).all() or (steps == 0).mean() > 0.1))


@dataclass(frozen=True)
class Subjects:
    """The ID column, if any; every column that ties rows together; and each row's group."""

    id: str | None
    tied_by: list[str]
    groups: np.ndarray


def _refuse_possible_ids(table: Table, columns: list[str], has_id: bool) -> None:
    """Refuse to take the rows for as many people while a column suggests otherwise."""
    leading = next((column for column in table.columns if not is_row_numbers(table, column)), None)
    for column in columns:
        numbered = column == leading and not is_named(column, Role.AGE) and _numbered_in_runs(table, column)
        suspect = numbered or is_named(column, Role.FAMILY) or looks_like_id(table, column)
        if suspect and (count := _repeats(table, column)):
            raise UserError(
                f"Column {column!r} of {table.name} looks like an ID, and {count} rows repeat one. Pass "
                f"--id '{column}' to keep each subject on one side of every split, or --independent-rows "
                "if every row is another person."
            )
        if numbered and not has_id:
            raise UserError(
                f"Column {column!r} of {table.name} could be an ID or a measurement. Pass --id '{column}' "
                "if it is the ID, or --independent-rows if it is a feature and every row is another person."
            )


def _optional_id(table: Table, settings: OnsetSettings, spoken_for: set[str]) -> str | None:
    """Unlike scans, a table of features needs no ID, as long as nothing in it says that people repeat."""
    if settings.id:
        return find_id(table, settings.id)
    # A number that the user names as a feature is a measurement, unless its name says otherwise.
    spoken_for = spoken_for | {table.find(name) for name in settings.feature if not _named_like_id(name)}
    found = [c for c in id_candidates(table, spoken_for) if all(table.text(c)) and not _repeats(table, c)]
    if not settings.independent_rows:
        _refuse_possible_ids(table, [c for c in table.columns if c not in spoken_for], bool(found))
    if found:
        log.info("Column %r is taken as the ID.", found[0])
    return find_id(table, found[0]) if found else None


def find_subjects(table: Table, settings: OnsetSettings) -> Subjects:
    """Group the rows that share a person or a family, directly or through other rows."""
    family = [table.find(settings.family)] if settings.family else []
    spoken_for = {table.find(name) for name in (settings.target, *settings.adjust, *family)}
    id_column = _optional_id(table, settings, spoken_for)
    tied_by = [id_column, *family] if id_column else family
    if settings.independent_rows:
        return Subjects(id_column, tied_by, np.arange(len(table)))

    keys = kept_together(table.text(id_column)) if id_column else np.empty(0)

    def tie(columns: list[str]) -> np.ndarray:
        rows = np.arange(len(table))
        links = [rows]
        for column in columns:
            cells = keys if column == id_column else people(table.labels(column))
            _, first, value_of = np.unique(cells, return_index=True, return_inverse=True)
            links.append(np.where(cells == "", rows, first[value_of]))
        ends = np.tile(rows, len(links)), np.concatenate(links)
        return connected_components(coo_array((np.ones(len(ends[0])), ends)), directed=False)[1]

    for column in [*person_columns(table), *(() if family else named(Role.FAMILY, table.columns))]:
        if column not in spoken_for and tie([*tied_by, column]).max() < tie(tied_by).max():
            log.info("Rows that share a value of %r also stay together.", column)
            tied_by.append(column)
    return Subjects(id_column, tied_by, tie(tied_by))
