"""`distmarker ingest`."""

from typing import Annotated

from distmarker.cli.common import (
    FLAT,
    ComputeFlags,
    DryRun,
    Json,
    Overwrite,
    print_json,
    print_plan,
    print_table,
)
from distmarker.settings.ingest import IngestSettings


def command(
    table: str,
    cohort: str,
    /,
    *,
    settings: Annotated[IngestSettings | None, FLAT] = None,
    compute: ComputeFlags = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Read registered scans or features into a cohort, and check their quality.

    Parameters
    ----------
    table
        The subject table: CSV, TSV or xlsx.
    cohort
        The cohort to write, such as cohort.zarr.
    """
    settings = settings or IngestSettings()
    from distmarker.workflows.ingest import ingest, plan_ingest

    if dry_run:
        print_plan(plan_ingest(table, cohort, settings).to_json(), as_json)
        return
    summary = ingest(table, cohort, settings, compute=compute, overwrite=overwrite).describe()
    if as_json:
        print_json(summary)
        return
    print(f"{cohort}: {summary['rows']} rows of {summary['subjects']} subjects")
    modalities = summary["modalities"].items()
    scans = [
        (n, m["scans"], f"{m['voxels']:,} ({m['kept']})", m["grid"]) for n, m in modalities if "scans" in m
    ]
    features = [(n, m["rows"], f"{m['features']:,}", m["names"]) for n, m in modalities if "features" in m]
    if scans:
        print_table(("Modality", "Scans", "Voxels", "Grid"), scans)
    if features:
        print_table(("Modality", "Rows", "Features", "Names"), features)
