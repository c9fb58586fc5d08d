"""Turns a delimited text file into rows of text, within the stated limits."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator

from distmarker.errors import UserError
from distmarker.store.folder import file_system

MAX_BYTES = 128 * 2**20
MAX_ROWS = 2**20
MAX_COLUMNS = 2**14
MAX_CELLS = 20_000_000

Row = tuple[int, list[str]]
"""A row's line number in the file, and its cells."""

FORMULA = re.compile(r"'*[=+\-@]")
"""Text that a spreadsheet would run. It is written behind one more apostrophe, which reading removes."""

_SEPARATORS = "\t;,|"
_SAMPLE_BYTES = 2**20


def too_large(name: str, limit: str) -> UserError:
    """The error for a table past a limit."""
    return UserError(f"{name} is past the limit of {limit} for a table. Keep only what the study needs.")


def check_shape(name: str, rows: int, columns: int, cells: int) -> None:
    """Refuse a table past a limit."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise too_large(name, f"{limit:,} {what}")


def read_bytes(url: str, name: str) -> bytes:
    """A file's content, inflated if its name ends in .gz."""
    fs, path = file_system(url)
    if fs.isdir(path):
        raise UserError(f"{name} is a folder; expected a table (CSV, TSV or xlsx).")
    content = io.BytesIO()
    try:
        with fs.open(path, "rb", compression="gzip" if path.lower().endswith(".gz") else None) as file:
            while piece := file.read(2**22):
                content.write(piece)
                if content.tell() > MAX_BYTES:
                    raise too_large(name, f"{MAX_BYTES // 2**20} MiB")
    except FileNotFoundError:
        raise UserError(f"The table {name} does not exist.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {name}: {error}") from error
    return content.getvalue()


def _separator(sample: str) -> str:
    """The separator that splits the most lines into one same number of cells."""
    if stated := re.match(r'"?sep=([\t;,|])', sample):
        return stated[1]
    unquoted = re.sub(r'"[^"]*"', "", sample).splitlines()

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _rows(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    padding = re.compile(rf'(?<!")" +(?=[{separator}]|\r?$)')
    tidy = (padding.sub('"', line) if '" ' in line else line for line in lines)
    # Strict, since a quote left open would otherwise swallow the rest of the file into one cell.
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            check_shape(name, 0, len(row), 0)
            yield number, [_cell(text) for text in row]
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name}, line {number}: {error}. Check the quotation marks there.") from None


def text_rows(content: bytes, name: str) -> tuple[list[Row], str]:
    """The rows of UTF-8 text, and the separator between their cells."""
    not_text = UserError(
        f"{name} is not UTF-8 text: it has another encoding, such as UTF-16 or Windows-1252, or is no "
        "table. Save it as 'CSV UTF-8' or as .xlsx."
    )
    if b"\0" in content:
        raise not_text
    # Counted on the bytes, because parsed cells take ten times the memory.
    lines = max(content.count(b"\n"), content.count(b"\r"))
    check_shape(name, lines, 0, 0)
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    try:
        separator = _separator(text.read(_SAMPLE_BYTES))
        check_shape(name, 0, 0, lines + content.count(separator.encode()))
        text.seek(0)
        return list(_rows(text, separator, name)), separator
    except UnicodeDecodeError:
        raise not_text from None
