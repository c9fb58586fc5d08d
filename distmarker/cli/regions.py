"""`distmarker regions`."""

from typing import Annotated

from distmarker.cli.common import FLAT, ComputeFlags, Json, Overwrite, print_json
from distmarker.settings.ingest import RegionSettings


def command(
    cohort: str,
    /,
    *,
    atlas: str,
    out: str,
    names: str | None = None,
    settings: Annotated[RegionSettings | None, FLAT] = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a table with a row for each scan, and a column for each region of an atlas.

    Parameters
    ----------
    cohort
        A cohort written by `distmarker ingest`.
    atlas
        Image of whole-number labels in the scans' space; 0 is background.
    out
        The CSV file to write.
    names
        Table of the atlas's labels and their names, in the columns `index` and `name`.
    """
    from distmarker.workflows.regions import regions

    table = regions(cohort, atlas, out, settings, names=names, compute=compute, overwrite=overwrite)
    measured = list(table.select_dtypes("number").columns)
    if as_json:
        print_json({"out": out, "rows": len(table), "regions": measured})
    else:
        print(f"{out}: {len(table)} rows, {len(measured)} regional columns")
