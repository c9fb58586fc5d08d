"""Works out which rows belong together, so that no subject or family is on both sides of a split."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from distmarker.errors import UserError
from distmarker.inputs.tables import Table
from distmarker.inputs.times import is_date
from distmarker.settings.onset import OnsetSettings

log = logging.getLogger("distmarker")

_PERSON = re.compile(
    r"(subj(ect)?|sub|participant|patient|person|individual)(id|no|nr|num|number|code)?|[rip]id|ptid|eid"
)
_FAMILY = re.compile(r"(fam(ily)?|pedigree|kindred)(id|no|nr|num|number|code)?|fid")
_OTHER = re.compile(r"(^|[\W_])(id|uid|ID|UID|Id)$|[a-z](ID|Id|UID)$|^(Measure:.*|[lr]h\.aparc.*)$")
_COUNTER = re.compile(r"(ses|session|visit)(id|no|nr|num|number|code)?|viscode2?|unnamed\d+|index|")


def _named(pattern: re.Pattern, column: str) -> bool:
    return bool(pattern.fullmatch(re.sub(r"[\W_]", "", column.casefold())))


def named_like_id(column: str) -> bool:
    """Whether a column's name says that it identifies, rather than measures."""
    return _named(_PERSON, column) or _named(_FAMILY, column) or bool(_OTHER.search(column))


def is_bookkeeping(column: str) -> bool:
    """Whether a column names or numbers subjects, visits or rows, and so is no feature unless asked for."""
    return named_like_id(column) or _named(_COUNTER, column)


def _repeats(table: Table, column: str) -> int:
    """How many rows repeat an earlier row's value."""
    cells = table.text(column)
    return int(pd.Series(cells[cells != ""]).duplicated().sum())


def _looks_like_id(table: Table, column: str) -> bool:
    """Named like one, or many-valued: as text, or as a first column of whole numbers in runs."""
    if _named(_COUNTER, column) and table.is_numeric(column):
        return False
    if named_like_id(column):
        return True
    cells = table.text(column)
    distinct = set(cells) - {""}
    if len(distinct) < max(10, len(table) / 15):
        return False
    if not table.is_numeric(column):
        return 2 * sum(map(is_date, distinct)) < len(distinct)
    if column != table.columns[0] or not all(cell.isdecimal() for cell in cells):
        return False
    steps = np.diff(cells.astype(float))
    in_runs = np.count_nonzero(steps) + 1 == len(distinct)
    return bool(in_runs and ((steps >= 0).all() or (steps == 0).mean() > 0.1))


@dataclass(frozen=True)
class Subjects:
    """The ID column, if any; every column that ties rows together; and each row's group."""

    id: str | None
    tied_by: list[str]
    groups: np.ndarray


def _find_id(table: Table, settings: OnsetSettings, spoken_for: set[str]) -> str | None:
    if settings.id:
        column = table.find(settings.id)
        if (empty := table.text(column) == "").any():
            raise UserError(f"{table.place(int(empty.argmax()))}: the ID in {column!r} is empty. Fill it in.")
        return column
    # A number that the user names as a feature is a measurement, unless its name says otherwise.
    spoken_for = spoken_for | {table.find(name) for name in settings.feature if not named_like_id(name)}
    alike = [column for column in table.columns if column not in spoken_for and _looks_like_id(table, column)]
    unique = [column for column in alike if not _repeats(table, column) and all(table.text(column))]
    for column in alike:
        if (count := _repeats(table, column)) and not settings.independent_rows:
            raise UserError(
                f"Column {column!r} of {table.name} looks like an ID, and {count} rows repeat one. Pass "
                f"--id '{column}' to keep each subject on one side of every split, or --independent-rows "
                "if every row is another person."
            )
    if unique:
        log.info("Column %r is taken as the ID.", unique[0])
    return unique[0] if unique else None


def find_subjects(table: Table, settings: OnsetSettings) -> Subjects:
    """Group the rows that share an ID or a family, directly or through other rows."""
    family = [table.find(settings.family)] if settings.family else []
    spoken_for = {table.find(name) for name in (settings.target, *settings.adjust, *family)}
    id_column = _find_id(table, settings, spoken_for)
    tied_by = [id_column, *family] if id_column else family

    def tie(columns: list[str]) -> np.ndarray:
        rows = np.arange(len(table))
        links = [rows]
        for column in columns:
            cells = table.text(column) if column == id_column else table.labels(column)
            _, first, value_of = np.unique(cells, return_index=True, return_inverse=True)
            links.append(np.where(cells == "", rows, first[value_of]))
        ends = np.tile(rows, len(links)), np.concatenate(links)
        return connected_components(coo_array((np.ones(len(ends[0])), ends)), directed=False)[1]

    for column in table.columns if settings.id else ():
        kin = _named(_PERSON, column) or (_named(_FAMILY, column) and not family)
        if kin and column not in spoken_for and tie([*tied_by, column]).max() < tie(tied_by).max():
            log.info("Rows that share a value of %r also stay together.", column)
            tied_by.append(column)
    return Subjects(id_column, tied_by, tie(tied_by))
