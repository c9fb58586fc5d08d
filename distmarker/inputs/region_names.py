"""Reads the names of an atlas's regions, as in a BIDS `dseg.tsv`."""

from typing import Any

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.inputs.tables import read_table


def read_region_names(source: Any) -> dict[int, str]:
    """Each label's name, from the columns `index` and `name`, or else from a table's only two columns."""
    table = read_table(source)
    if len(table.columns) == 1 or any(column.isdigit() for column in table.columns):
        raise UserError(
            f"{table.name} must be a CSV or TSV table with a header, such as `index,name`, "
            f"and starts with {listing(map(repr, table.columns))}."
        )
    if len(table.columns) == 2:
        index, name = sorted(table.columns, key=table.is_numeric, reverse=True)
    else:
        index, name = table.find("index"), table.find("name")
    labels = table.numbers(index)
    if (labels != np.rint(labels)).any():
        raise UserError(f"Column {index!r} of {table.name} must give each region's whole-number label.")
    known, counts = np.unique(labels.astype(int), return_counts=True)
    if counts.max() > 1:
        raise UserError(
            f"{table.name} repeats the labels {listing(known[counts > 1])}. Name each region once."
        )
    return {int(label): text for label, text in zip(labels, table.text(name), strict=True) if text}
