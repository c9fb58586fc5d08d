"""Turns one sheet of an xlsx workbook into rows of text, within the stated limits."""

import io
import logging
import warnings
import zipfile
from typing import Any

from distmarker.errors import UserError, listing, unknown
from distmarker.inputs.table_files import MAX_BYTES, Row, check_shape, too_large
from distmarker.inputs.table_text import as_text

log = logging.getLogger("distmarker")

MAX_PART_BYTES = 16 * 2**20
"""The limit on parts other than sheets, such as styles and shared text, which are held whole."""


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a workbook past a limit without parsing it, which would take minutes."""
    # The stated sizes can be trusted: zipfile inflates no further than they say.
    if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
        raise too_large(name, f"{MAX_BYTES // 2**20} MiB, once unpacked,")
    for part in archive.infolist():
        if part.filename.startswith("xl/worksheets/"):
            xml = archive.read(part)
            rows, cells = xml.count(b"<row"), sum(map(xml.count, (b"<c ", b"<c>", b"<c/")))
            check_shape(name, rows, cells // max(rows, 1), cells)
        elif part.file_size > MAX_PART_BYTES and not part.filename.startswith("xl/media/"):
            raise too_large(name, f"{MAX_PART_BYTES // 2**20} MiB in {part.filename}")


def _shown(cell: Any) -> str:
    """A cell's text. A format such as 000 is how spreadsheets keep an ID's leading zeros."""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return as_text(cell.value)


def _rows(sheet: Any, name: str) -> tuple[list[Row], list[tuple[int, int]]]:
    """A sheet's rows, and the places of its formulas, or of empty results when formulas are not loaded."""
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    rows: list[Row] = []
    formulas, count = [], 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        count += len(cells)
        check_shape(name, number, len(cells), count)
        formulas += [(len(rows), at) for at, cell in enumerate(cells) if cell.data_type in ("f", "str")]
        rows.append((number, ["" if cell.value is None else _shown(cell) for cell in cells]))
    return rows, formulas


def _read(content: bytes, name: str, wanted: str) -> tuple[list[Row], str]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
    titles = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if wanted and wanted not in book.sheetnames:
        raise unknown("sheet", wanted, book.sheetnames, name)
    for title in [wanted] if wanted else titles:
        rows, formulas = _rows(book[title], name)
        if any(any(cells) for _, cells in rows):
            break
    else:
        return [], name
    if formulas:
        results = load_workbook(io.BytesIO(content), read_only=True, keep_links=False, data_only=True)
        values, blanks = _rows(results[title], name)
        empty = set(blanks)
        # A formula that was never calculated keeps its text, so that it cannot pass for a missing value.
        for row, at in formulas:
            if values[row][1][at] or (row, at) in empty:
                rows[row][1][at] = values[row][1][at]
    if len(titles) > 1 and not wanted:
        log.warning(
            "%s has sheets %s. Reading %r; add #SHEET to the path for another.", name, listing(titles), title
        )
        name = f"{name}#{title}"
    return rows, name


def workbook_rows(content: bytes, name: str, sheet: str) -> tuple[list[Row], str]:
    """The rows of the named sheet, or of the first that has any, and a name for it in messages."""
    try:
        _check_size(zipfile.ZipFile(io.BytesIO(content)), name)
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, never values.
            rows, name = _read(content, name, sheet)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise UserError(f"{name} is not a readable xlsx workbook ({error}). Save it again.") from error
    # A sheet leaves out a row's last empty cells, which in a text file would be a sign of damage.
    rows = [row for row in rows if any(row[1])]
    width = max((len(cells) for _, cells in rows), default=0)
    check_shape(name, len(rows), width, len(rows) * width)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in rows], name
