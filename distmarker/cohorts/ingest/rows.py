"""Lists a cohort's rows from the subject table, and reads the features that are joined to them."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distmarker.cohorts.ingest.appending import merge
from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.features import FeatureRows, from_array, from_table, names_a_file
from distmarker.inputs.patterns import Key, resolve
from distmarker.inputs.scan_list import ScanList, list_scans
from distmarker.inputs.subject_ids import find_id
from distmarker.inputs.table_text import name_key
from distmarker.inputs.tables import Table, parse_missing, read_table
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort, scan_label
from distmarker.store.folder import Folder, locate

log = logging.getLogger("distmarker")


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """An array or another table that `--features` names."""

    url: str
    rows: FeatureRows


@dataclass(frozen=True, eq=False)
class Listed:
    """The rows that the cohort will have, and what each `--features` gives: a file, or a list of columns."""

    rows: ScanList
    features: dict[str, FeatureFile | str]
    table: Table
    """The rows' cells. Unless they were merged or repeated, its messages give the user's own lines."""


def _exists(url: str) -> bool:
    folder, name = Folder.beside(url.partition("#")[0])
    return folder.exists(name)


def _file_named(text: str, table: Table, folder: Folder) -> str | None:
    """The address of the file that `text` names, here or beside the table; None if it lists columns."""
    if name_key(text) in map(name_key, table.columns) or ("," in text and not names_a_file(text)):
        return None
    here, beside = locate(text), resolve(text, folder)
    return next(filter(_exists, (here, beside)), here if names_a_file(text) else None)


def _read_features(
    table: Table, folder: Folder, keys: list[Key], key_columns: tuple[str, str], settings: IngestSettings
) -> dict[str, FeatureFile | str]:
    codes, known = parse_missing(settings.missing), list(table.columns)
    found: dict[str, FeatureFile | str] = {}
    for name, text in settings.feature_sources.items():
        if (url := _file_named(text, table, folder)) is None:
            found[name] = text
        elif url.lower().endswith(".npy"):
            found[name] = FeatureFile(url, from_array(url, keys))
        else:
            other = read_table(url)
            found[name] = FeatureFile(url, from_table(other, keys, key_columns, codes))
            known += other.columns
    for column in codes.by_column:  # Under a misspelt name, the codes would be stored as values.
        if name_key(column) not in map(name_key, known):
            raise unknown("column", column, known, "--missing: the input")
    return found


def _key_columns(table: Table, settings: IngestSettings, base: Cohort | None) -> tuple[str, str]:
    id_column, session_column = settings.id, settings.session
    if base:  # An append keys its rows as the cohort does, unless told otherwise.
        columns = {column.casefold(): column for column in table.columns}
        id_column = id_column or columns.get(base.id_column.casefold())
        session_column = session_column or columns.get(base.session_column.casefold())
    return find_id(table, id_column), table.find(session_column) if session_column else ""


def list_rows(source: Any, settings: IngestSettings, base: Cohort | None) -> Listed:
    """Read the subject table and the files of features. A row that joins nothing at all is left out."""
    table = read_table(source)
    folder = Folder.beside(source)[0] if isinstance(source, str | os.PathLike) else Folder.at(".")
    id_column, session_column = key_columns = _key_columns(table, settings, base)
    sessions = table.text(session_column) if session_column else [""] * len(table)
    keys = list(zip(table.text(id_column), sessions, strict=True))
    features = _read_features(table, folder, keys, key_columns, settings)
    files = [each.rows for each in features.values() if isinstance(each, FeatureFile)]
    joined = np.ones(len(table), bool)
    if files and len(files) == len(features) and not settings.image and not base:
        joined = np.any([each.rows(keys) >= 0 for each in files], axis=0)
    rows = list_scans(table.take(joined), folder, settings.image, *key_columns)
    if lonely := [scan_label(*keys[row]) for row in np.flatnonzero(~joined)]:
        log.warning(
            "Rows of %s with no features are left out (%d): %s.", table.name, len(lonely), listing(lonely)
        )
        rows = replace(rows, unmatched=rows.unmatched | {"rows": lonely})
    if clash := [name for name in features if name.casefold() in map(str.casefold, rows.files)]:
        raise UserError(f"--image and --features both name {clash[0]!r}. Give each modality its own NAME=.")
    rows = merge(base, rows, has_features=bool(features)) if base else rows
    as_given = not base and rows.keys == keys
    return Listed(rows, features, table if as_given else Table(rows.table, table.name))
