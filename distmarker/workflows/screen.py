"""Asks of each candidate whether a locked rule holds."""

from collections.abc import Mapping

import pandas as pd

from distmarker.cluster.threads import on_threads
from distmarker.errors import UserError
from distmarker.inputs.tables import TableSource, parse_missing
from distmarker.screening.candidates import Candidates
from distmarker.screening.decision import decide
from distmarker.screening.markers import score_candidates
from distmarker.store.folder import Location
from distmarker.store.rule import LockedRule
from distmarker.workflows.csv_output import check_csv, write_csv

_THREADS = 4
"""For reading scans. Counting the cores would import Dask, which takes longer than one scan does."""


def screen(
    rule: Location | LockedRule,
    table: TableSource | None = None,
    out: Location | None = None,
    *,
    scans: Mapping[str, Location] | None = None,
    values: Mapping[str, object] | None = None,
    id: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Screen the rows of a table, in their order, or one person's `scans` (by modality) and `values`.

    A table has its scans' paths in the columns named after the modalities, and its IDs in the column `id`.
    Returns the ID, `eligible` (yes, no or check), `reason` and each marker's value, also written to `out`.
    """
    if (table is None) == (not scans and not values):
        raise UserError("Give either a table of candidates, or one person's --scan and --value.")
    locked = rule if isinstance(rule, LockedRule) else LockedRule.open(rule)
    check_csv(out, overwrite, inputs=[locked.folder.url, table, *(scans or {}).values()])
    if table is None:
        candidates = Candidates.of_person({**(values or {}), **(scans or {})}, id)
    else:
        candidates = Candidates.of_table(table, id)
    missing, modelled = locked.record["missing"], {}
    with on_threads(_THREADS) as runner:
        for marker, model in locked.models.items():
            codes = parse_missing([*missing, *model.record["settings"]["missing"]])
            modelled[marker] = score_candidates(runner, candidates, marker, model, codes)
    answers = decide(locked, candidates, modelled, parse_missing(missing))
    candidates.warn_of_unused()
    return write_csv(out, answers)
