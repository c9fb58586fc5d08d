"""The one table reader. Cells stay text until a caller says what a column is."""

import copy
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing, unknown
from distmarker.inputs import open_ended, table_numbers, times
from distmarker.inputs.table_codes import MissingCodes, objection, parse_missing
from distmarker.inputs.table_files import read_bytes, text_rows
from distmarker.inputs.table_join import Unmatched, unmatched
from distmarker.inputs.table_layout import arrange
from distmarker.inputs.table_sas import SAS_FILE, sas_frame
from distmarker.inputs.table_text import MISSING, as_text, csv_bytes, label_key, name_key, refuse_unless_csv
from distmarker.inputs.table_workbook import workbook_rows
from distmarker.inputs.times import Times
from distmarker.settings.durations import MONTHS_PER
from distmarker.store.folder import Location, fingerprint, locate

__all__ = [
    "MissingCodes",
    "Table",
    "TableSource",
    "Times",
    "Unmatched",
    "csv_bytes",
    "label_key",
    "parse_missing",
    "read_table",
    "refuse_unless_csv",
    "unmatched",
]

log = logging.getLogger("distmarker")


class Table:
    """A frame of stripped text, and a name for it in messages. The frame's index is not kept."""

    def __init__(
        self, frame: pd.DataFrame, name: str = "The table", lines: Sequence[int] | None = None
    ) -> None:
        columns = [as_text(column) for column in frame.columns]
        if repeated := [column for column, count in Counter(columns).items() if count > 1]:
            raise UserError(f"{name} has several columns named {listing(map(repr, repeated))}. Rename them.")
        cells = {
            column: [as_text(value) for value in values.array]
            for column, (_, values) in zip(columns, frame.items(), strict=True)
        }
        self.frame = pd.DataFrame(cells, index=pd.RangeIndex(len(frame)), dtype=object)
        self.name = name
        self._place = "row" if lines is None else "line"
        self._lines = np.arange(1, len(frame) + 1) if lines is None else np.asarray(lines)
        self._lines_by_column: dict[str, np.ndarray] = {}
        # A subset of the rows must not read its decimal marks or its dates differently.
        self._whole = self.frame

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        """The columns' names, as the table spells them."""
        return list(self.frame.columns)

    @property
    def fingerprint(self) -> str:
        """A digest of the names and cells."""
        return fingerprint(self.columns, self.frame.to_numpy(object))

    def place(self, row: int, column: str = "") -> str:
        """Where a row, or its cell in a column, is in the file: "subjects.csv, line 7"."""
        return f"{self.name}, {self._place} {self._lines_by_column.get(column, self._lines)[row]}"

    def take(self, rows: np.ndarray | Sequence[int]) -> Self:
        """The rows at these positions, or where this boolean array is true."""
        positions = np.arange(len(self))[rows]
        part = copy.copy(self)
        part.frame, part._lines = self.frame.iloc[positions].reset_index(drop=True), self._lines[positions]
        part._lines_by_column = {name: lines[positions] for name, lines in self._lines_by_column.items()}
        return part

    def rebuilt(
        self, cells: Mapping[str, np.ndarray], rows: np.ndarray, own: Mapping[str, np.ndarray]
    ) -> Self:
        """Other `cells`, which messages trace to these `rows` of this table, or to a column's `own` rows."""
        table = self.take(rows)
        table.frame = table._whole = pd.DataFrame(cells, dtype=object)
        table._lines_by_column = {name: self._lines[places] for name, places in own.items()}
        return table

    def find(self, column: str) -> str:
        """The table's own spelling of a column, whatever its letter case."""
        if column in self.frame.columns:
            return column
        found = [name for name in self.columns if name_key(name) == name_key(column)]
        if len(found) > 1:
            raise UserError(
                f"{self.name} has columns {listing(map(repr, found))}. Spell {column!r} as one of them."
            )
        if not found:
            raise unknown("column", column, self.columns, self.name)
        return found[0]

    def has(self, column: str) -> bool:
        """Whether the table has a column, and something in it."""
        try:
            return bool(self.labels(column).any())
        except UserError:
            return False

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> "Table":
        """The table with these columns of text added or replaced."""
        changed = copy.copy(self)
        changed.frame = self.frame.assign(**columns)
        changed._whole = self._whole.assign(**{name: changed.frame[name] for name in columns}).fillna("")
        return changed

    def text(self, column: str) -> np.ndarray:
        """A column's cells, unchanged: for IDs and paths."""
        return self.frame[self.find(column)].to_numpy(object, copy=True)

    def labels(self, column: str) -> np.ndarray:
        """A column of categories: "" where missing, and one spelling for labels with the same `label_key`."""
        places, distinct = pd.factorize(self.text(column))
        first = dict.fromkeys(MISSING, "")
        return np.array([first.setdefault(label_key(text), text) for text in distinct], object)[places]

    def matches(self, column: str, value: object) -> np.ndarray:
        """Which rows hold a label. A label that no row holds is an error."""
        places, distinct = pd.factorize(self.text(column))
        wanted = label_key(as_text(value))
        found = np.array([label_key(text) == wanted for text in distinct], bool)
        if not found.any():
            raise unknown("value", as_text(value), filter(None, distinct), self._column(column))
        return found[places]

    def is_numeric(self, column: str) -> bool:
        """Whether most cells that are not missing are numbers, so that a typo never makes age a category."""
        cells = [text for text in self.text(column) if not table_numbers.is_absent(text)]
        return 2 * sum(map(table_numbers.is_number, cells)) >= len(cells)

    def unchecked_numbers(
        self, column: str, missing: Iterable[float] | MissingCodes = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `numbers`, but refusing no cell; and the rows whose text is no number, which are NaN."""
        column = self.find(column)
        places, distinct = pd.factorize(self.text(column))
        mark = self._decimal_mark(column, distinct)
        values = np.array([table_numbers.to_number(text, mark) for text in distinct], float)
        stated, bad = missing if isinstance(missing, MissingCodes) else MissingCodes(), []
        for at in np.flatnonzero(np.isnan(values)):
            if (meant := stated.reading(column, distinct[at])) is not None:
                values[at] = meant
            elif not table_numbers.is_absent(distinct[at]):
                bad.append(at)
        values[np.isin(values, self._codes(column, missing))] = np.nan
        return values[places], np.flatnonzero(np.isin(places, bad))

    def numbers(self, column: str, missing: Iterable[float] | MissingCodes = ()) -> np.ndarray:
        """A column as floats, with NaN for missing values and for the codes in `missing`."""
        column = self.find(column)
        values, bad = self.unchecked_numbers(column, missing)
        if len(bad):
            raise self._not_numbers(column, list(dict.fromkeys(self.text(column)[bad])), bad)
        if refused := objection(column, values, self._codes(column, missing)):
            row, why = refused
            raise UserError(f"{self.place(row, column)}: {why}")
        return values

    def months(
        self, column: str, unit: str | None = None, missing: Iterable[float] | MissingCodes = ()
    ) -> Times:
        """A column of times. `unit` (days, weeks, months or years) applies to plain numbers only."""
        column = self.find(column)
        codes = self._codes(column, missing)
        cells = self.text(column)
        cells[
            [table_numbers.is_absent(text) or table_numbers.to_number(text, ".") in codes for text in cells]
        ] = ""
        if 2 * sum(map(times.is_date, cells)) > np.count_nonzero(cells):
            return times.from_dates(cells, self._whole[column].to_numpy(object), self._column(column))
        if not self.is_numeric(column):
            return times.from_codes(cells, self._column(column))
        if unit not in MONTHS_PER:
            raise UserError(
                f"{self._column(column)} holds numbers; give their unit: days, weeks, months or years."
            )
        return Times(self.numbers(column, missing) * MONTHS_PER[unit], "numbers", np.zeros(len(self), bool))

    def _not_numbers(self, column: str, cells: list[str], rows: np.ndarray) -> UserError:
        if all(map(open_ended.limit, cells)):
            places = f"{self._place}{'s' * (len(rows) > 1)} {listing(self._lines[rows])}"
            return UserError(f"{self.name}: {open_ended.how_to_read(column, cells, places)}")
        found = listing((repr(text[:40]) for text in cells), 5)
        return UserError(
            f"{self.place(int(rows[0]))}: column {column!r} should hold numbers, and has {found}. "
            "Correct or empty those cells."
        )

    def _column(self, column: str) -> str:
        return f"Column {self.find(column)!r} of {self.name}"

    def _codes(self, column: str, missing: Iterable[float] | MissingCodes) -> list[float]:
        return [float(code) for code in (missing[column] if isinstance(missing, MissingCodes) else missing)]

    def _decimal_mark(self, column: str, cells: np.ndarray) -> str:
        """The mark that the column proves, or else the one in 1,234 if the rest of the table agrees."""
        proven = table_numbers.proven_marks(self._whole[column])
        if len(proven) > 1:
            raise UserError(
                f"{self._column(column)} mixes decimal points and commas, as in {proven['.']!r} and "
                f"{proven[',']!r}. Write every number with a decimal point and no thousands separator."
            )
        doubtful = {mark: text for mark in ",." if (text := table_numbers.two_readings(cells, mark))}
        if doubtful and not proven:
            proven = table_numbers.proven_marks(self._whole.to_numpy(object).flat) or {".": ""}
            if list(proven) == list(doubtful) == [","]:
                log.warning(
                    "%s: %r is read with a decimal comma, like %r.",
                    self._column(column),
                    doubtful[","],
                    proven[","],
                )
        for mark, text in doubtful.items():
            # A mark separates thousands only if a number such as 1,234.5 or 1,234,567 says so.
            if list(proven) != [mark] and not table_numbers.groups_thousands(self._whole[column], mark):
                row = int(np.argmax(self.text(column) == text))
                raise UserError(f"{self.place(row)}: in column {column!r}, {table_numbers.ambiguity(text)}")
        return next(iter(proven), ".")


TableSource: TypeAlias = Location | pd.DataFrame | Table


def read_table(source: TableSource) -> Table:
    """Read a CSV, TSV, xlsx or SAS file at a path or URL (`book.xlsx#Sheet` names a sheet), or a frame."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return Table(source)
    name = os.fspath(source)
    book = re.fullmatch(r"(.*\.xls[xm])(?:#(.+))?", name, re.IGNORECASE)
    content = read_bytes(locate(book[1] if book else name), name)
    if SAS_FILE.search(name):
        return Table(sas_frame(content, name), name)
    if book:
        rows, name = workbook_rows(content, name, book[2] or "")
        separator = ""
    else:
        rows, separator = text_rows(content, name)
    frame = arrange(rows, name)
    if separator == ";":
        # Semicolons hint that 1.234 is a thousand and more. The hint is not in the cells, so act on it now.
        cells = frame.to_numpy(object).ravel()
        doubtful = table_numbers.two_readings(cells, ".")
        if doubtful and not table_numbers.proven_marks(cells):
            raise UserError(f"{name} has semicolons between cells, so {table_numbers.ambiguity(doubtful)}")
    return Table(frame, name, frame.index)
