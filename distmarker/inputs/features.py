"""Reads features: columns of the subject table, another table, or an array in the subject table's order."""

import fnmatch
import io
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import Role, ends_in_id, first_named, is_named
from distmarker.inputs.covariates import categorical_columns, read_covariates
from distmarker.inputs.patterns import Key
from distmarker.inputs.people import people_and_visits
from distmarker.inputs.subject_ids import find_id, is_row_numbers, person_columns
from distmarker.inputs.tables import MissingCodes, Table, unmatched
from distmarker.store.cohort import scan_label
from distmarker.store.features import Features
from distmarker.store.folder import Folder

log = logging.getLogger("distmarker")

MAX_LEVELS = 50
"""A column of text with more is a name, a date or a note."""
_NO_MEASUREMENT = (Role.ID, Role.FAMILY, Role.SESSION, Role.BATCH, Role.LABEL, Role.TIME_TO_ONSET)


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """Features as they were read."""

    features: Features
    values: np.ndarray
    """(rows, features), with NaN for a gap. An array on disk is mapped, not loaded."""
    row_of: dict[Key, int]
    """By subject and session. The session is "" where one row serves all of a subject's."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and features."""
        return len(self.values), len(self.features)

    @property
    def chunks(self) -> tuple[int, int]:
        """The smallest tile that can be read."""
        return 1, len(self.features)

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill `out`, or a new float32 array (rows, columns). Infinity is a gap."""
        chosen = self.values[rows][:, columns]
        out = np.empty(chosen.shape, np.float32) if out is None else out
        with np.errstate(over="ignore"):
            out[:] = chosen
        out[~np.isfinite(out)] = np.nan
        return out

    def rows(self, keys: Sequence[Key]) -> np.ndarray:
        """The row for each subject and session, or -1."""
        return np.array([self.row_of.get(key, self.row_of.get((key[0], ""), -1)) for key in keys], np.intp)


def names_a_file(text: str) -> bool:
    """Whether what follows NAME= in `--features` looks like a file rather than columns."""
    return bool(
        re.search(r"://|\.(npy|[ct]sv|txt|dat|tab(le)?|stats|gz|xls[xm](#.+)?)$", text, re.IGNORECASE)
    )


def _coded(table: Table, categorical: dict[str, bool], codes: MissingCodes) -> tuple[Features, np.ndarray]:
    """Numbers as they are, and a column of 0 and 1 for each level of a category."""
    names, categories, columns = [], [], []
    for name, values in read_covariates(table, categorical, codes).items():
        levels = sorted(set(values) - {""}) if categorical[name] else []
        if len(levels) > MAX_LEVELS:
            raise UserError(
                f"Column {name!r} of {table.name} has {len(levels)} different texts, and a category may have "
                f"{MAX_LEVELS}. Leave it out of --features."
            )
        if levels:
            columns += [np.where(values == "", np.nan, values == level) for level in levels]
        else:
            columns.append(np.full(len(table), np.nan) if categorical[name] else values)
        names += [f"{name}={level}" for level in levels] or [name]
        categories += [name] * len(levels) or [""]
    return Features(tuple(names), tuple(categories)), np.column_stack(columns)


def _expand(table: Table, text: str) -> list[str]:
    """The columns of a list such as `age,factor(apoe),Left-*`."""
    names = []
    for name in [text] if text in table.columns else filter(None, map(str.strip, text.split(","))):
        matches = [c for c in table.columns if fnmatch.fnmatchcase(c.casefold(), name.casefold())]
        names += matches if matches and "*" in name else [name]
    return names


def from_columns(table: Table, keys: Sequence[Key], text: str, codes: MissingCodes) -> FeatureRows:
    """The columns that `text` lists, of a table whose rows are `keys`."""
    categorical = categorical_columns(table, _expand(table, text))
    if ids := [c for c in categorical if c in person_columns(table) or is_row_numbers(table, c)]:
        raise UserError(
            f"{listing(map(repr, ids))} names subjects or numbers rows, and measures nothing. "
            "Leave it out of --features."
        )
    return FeatureRows(*_coded(table, categorical, codes), {key: row for row, key in enumerate(keys)})


def read_array(url: str) -> np.ndarray:
    """An .npy file of real numbers. One on a disk is mapped, not loaded."""
    folder, name = Folder.beside(url)
    if not folder.exists(name):
        raise UserError(f"The array {url} does not exist.")
    try:
        values = np.load(url, mmap_mode="r") if folder.is_local else np.load(io.BytesIO(folder.read(name)))
    except (ValueError, EOFError) as error:
        raise UserError(f"{url} is no whole .npy array of numbers: {error}") from None
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf" or not values.size:
        raise UserError(f"{url} must hold one array of real numbers, as numpy.save writes it.")
    return values


def from_array(url: str, keys: Sequence[Key]) -> FeatureRows:
    """An .npy file with one row per key. Further axes, as of connectivity matrices, are flattened."""
    values = read_array(url)
    if values.shape[:1] != (len(keys),):
        raise UserError(
            f"{url} has the shape {values.shape}, but the table has {len(keys)} rows. Save one row of "
            "features for each row of the table, in its order."
        )
    values = values.reshape(len(keys), -1)
    return FeatureRows(Features.numbered(values.shape[1]), values, {key: n for n, key in enumerate(keys)})


def _keys(table: Table, id_column: str, session_column: str, wanted: Sequence[Key]) -> list[Key]:
    """A table's rows, keyed as the `wanted` rows are."""
    ids, sessions = table.text(id_column), np.full(len(table), "", object)
    if set(ids).isdisjoint(subject for subject, _ in wanted):
        ids, sessions = people_and_visits(ids)
    column = session_column if table.has(session_column) else first_named(Role.SESSION, table.columns)
    if not session_column:
        sessions[:] = ""
    elif column:
        sessions = table.text(column)
    return list(zip(ids.tolist(), sessions.tolist(), strict=True))


def _measurements(table: Table, id_column: str) -> dict[str, bool]:
    """Whether each column that measures something is a category."""
    others = {id_column, *person_columns(table)}
    others |= {c for c in table.columns if is_named(c, *_NO_MEASUREMENT) or ends_in_id(c)}
    kinds = categorical_columns(table, (c for c in table.columns if c not in others))
    for column, is_category in kinds.items():
        if len(set(table.labels(column))) > MAX_LEVELS if is_category else is_row_numbers(table, column):
            others.add(column)
    if left_out := [column for column in table.columns if column in others - {id_column}]:
        log.info("Columns of %s that are no measurements are left out: %s.", table.name, listing(left_out))
    if not (kinds := {column: kind for column, kind in kinds.items() if column not in others}):
        raise UserError(f"{table.name} has no column of measurements, only {listing(table.columns)}.")
    return kinds


def from_table(
    table: Table, wanted: Sequence[Key], key_columns: tuple[str, str], codes: MissingCodes
) -> FeatureRows:
    """Every measurement in another table, joined to the `wanted` rows, whose `key_columns` it may share."""
    id_column = find_id(table, key_columns[0] if table.has(key_columns[0]) else None)
    keys = _keys(table, id_column, key_columns[1], wanted)
    by_session = any(session for _, session in keys)
    theirs, ours = ([scan_label(s, v * by_session) for s, v in side] for side in (keys, wanted))
    strays = unmatched(ours, theirs)
    if not strays.shared:
        raise UserError(
            f"The IDs do not match. {strays.describe('the subject table', table.name)} Check --id."
        )
    if strays:
        log.warning("%s", strays.describe("the subject table", table.name))
    if repeated := [label for label, n in Counter(theirs).items() if n > 1 and label not in strays.right]:
        raise UserError(
            f"{table.name} repeats {listing(repeated)}. Keep one row for each, or give both tables a column "
            "of sessions and name it with --session."
        )
    features, values = _coded(table, _measurements(table, id_column), codes)
    return FeatureRows(features, values, {key: row for row, key in enumerate(keys)})
