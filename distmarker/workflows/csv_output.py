"""The one CSV file that a job writes, if the caller names it."""

import pandas as pd

from distmarker.inputs.tables import csv_bytes, refuse_unless_csv
from distmarker.store.folder import Folder, Location
from distmarker.store.output import refuse_existing


def check_csv(out: Location | None, overwrite: bool) -> None:
    """Refuse, before the work, a file that may not be written."""
    if out is not None:
        refuse_unless_csv(out)
        refuse_existing(out, overwrite)


def write_csv(out: Location | None, table: pd.DataFrame) -> pd.DataFrame:
    """Write the table, and return it."""
    if out is not None:
        folder, name = Folder.beside(out)
        folder.write(name, csv_bytes(table))
    return table
