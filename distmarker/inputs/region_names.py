"""Reads the names of an atlas's regions, as in a BIDS `dseg.tsv`."""

import re

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.column_names import spelt_like
from distmarker.inputs.table_numbers import is_number
from distmarker.inputs.tables import Table, TableSource, read_table

_EXPECTED = "Region names must be a CSV or TSV table with a header, such as `index,name`."
_BACKGROUND = (".*(background|unknown|unlabell?ed|outside|medialwall).*|bg|none|null|air|clearlabel|",)


def _read(source: TableSource) -> tuple[Table, str, str]:
    """The table, and its columns of labels and of names."""
    try:
        table = read_table(source)
    except UserError as error:  # A first region taken for the header often repeats a cell.
        raise UserError(f"{_EXPECTED} {error}") from None
    if len(table.columns) == 1 or any(map(is_number, table.columns)):
        raise UserError(f"{_EXPECTED} {table.name} starts with {listing(map(repr, table.columns))}.")
    if len(table.columns) == 2:
        index, name = sorted(table.columns, key=table.is_numeric, reverse=True)
        return table, index, name
    return table, table.find("index"), table.find("name")


def _counts_rows(names: dict[int, str], index: str, regions: np.ndarray) -> bool:
    """Whether the table's numbers are its row numbers, which would give each region another's name."""
    if 0 in names and not spelt_like(_BACKGROUND, [names[0]]) and max(names) != regions.max():
        return True
    numbers = list(names)
    consecutive = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    complete = len(names) >= len(regions) or re.fullmatch(r"column 1|Unnamed: 0", index)
    return bool(consecutive and complete and not np.isin(regions, numbers).all())


def read_region_names(source: TableSource, atlas: np.ndarray) -> dict[int, str]:
    """Each label's name, from the columns `index` and `name`, or else from a table's only two columns.

    `atlas` holds the labels that the names are for, with 0 as background.
    """
    table, index, name = _read(source)
    labels = table.numbers(index)
    if (labels != np.rint(labels)).any():
        raise UserError(f"Column {index!r} of {table.name} must give each region's whole-number label.")
    known, counts = np.unique(labels.astype(int), return_counts=True)
    if counts.max() > 1:
        raise UserError(
            f"{table.name} repeats the labels {listing(known[counts > 1])}. Name each region once."
        )
    names = dict(zip(labels.astype(int).tolist(), table.text(name), strict=True))
    if _counts_rows(names, index, regions := np.unique(atlas[atlas != 0])):
        raise UserError(
            f"{table.name} numbers its {len(names)} names from {known[0]} to {known[-1]}, but the atlas has "
            f"{len(regions)} regions from {regions[0]} to {regions[-1]}, and 0 is its background. Put each "
            "region's value in the atlas, not its row number, in a column `index`."
        )
    return {label: text for label, text in names.items() if text}
