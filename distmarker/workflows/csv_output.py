"""The one CSV file that a job writes, if the caller names it."""

import pandas as pd

from distmarker.inputs.tables import csv_bytes, refuse_unless_csv
from distmarker.store.clashes import Inputs, refuse_existing
from distmarker.store.folder import Folder, Location


def check_csv(out: Location | None, overwrite: bool, *, inputs: Inputs) -> None:
    """Refuse, before the work, a file that may not be written. `inputs` is all that the job reads."""
    if out is not None:
        refuse_unless_csv(out)
        refuse_existing(out, overwrite, inputs=inputs)


def write_csv(out: Location | None, table: pd.DataFrame) -> pd.DataFrame:
    """Write the table, and return it."""
    if out is not None:
        folder, name = Folder.beside(out)
        folder.write(name, csv_bytes(table))
    return table
