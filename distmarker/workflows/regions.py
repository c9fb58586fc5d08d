"""`regions`: exports regional means or volumes."""

from typing import Any

import pandas as pd

from distmarker.cluster import Runner
from distmarker.cohorts.regions import measure_regions
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import RegionSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Location
from distmarker.workflows.csv_output import check_csv, write_csv


def regions(
    cohort: Location,
    atlas: Location,
    out: Location | None = None,
    settings: RegionSettings | None = None,
    *,
    names: Any = None,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """`subject`, any `session`, and a column `MODALITY_REGION` per region; saved as `out` if given.

    `names` is a table of the atlas's labels and their names. A row without the scan has NaN.
    """
    settings = settings or RegionSettings()
    check_csv(out, overwrite, inputs=[cohort, atlas, names])
    return write_csv(out, measure_regions(Cohort.open(cohort), atlas, names, settings, compute))
