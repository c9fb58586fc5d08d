"""`onset predict`: each row's years to onset, with a 95% interval."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.people import seen_among
from distmarker.inputs.subject_ids import plain_id
from distmarker.inputs.tables import (
    Table,
    TableSource,
    parse_missing,
    read_table,
)
from distmarker.onset.model import OnsetModel
from distmarker.store.folder import Location
from distmarker.store.onset import StoredOnset
from distmarker.workflows.csv_output import check_csv, write_csv
from distmarker.workflows.onset.columns import read_confounders, read_features
from distmarker.workflows.onset.results import prediction_columns, with_id

log = logging.getLogger("distmarker")

_FAR = 3
"""How many SDs beyond the training rows' range a value is flagged at."""


def _lacking(table: Table, columns: Sequence[str]) -> dict[str, UserError]:
    errors = {}
    for column in columns:
        try:
            table.find(column)
        except UserError as error:
            errors[column] = error
    return errors


def _id_column(table: Table, in_training: str | None) -> str | None:
    """The column of the training table's IDs, or else this table's own. A prediction needs neither."""
    found = in_training if in_training and table.has(in_training) else plain_id(table)
    if in_training and not found:
        log.warning(
            "%s has no column %r, so training subjects are known by their values only.",
            table.name,
            in_training,
        )
    return found


def _same_values(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Which rows equal a training row, to the digits that a spreadsheet keeps."""

    def keys(rows: np.ndarray) -> list[bytes]:
        return [row.tobytes() for row in np.nan_to_num(rows + 0.0, nan=np.inf).astype(np.float32)]

    known = set(keys(training))
    return np.array([key in known for key in keys(values)], bool)


def _in_training(
    stored: StoredOnset, model: OnsetModel, values: np.ndarray, ids: np.ndarray | None
) -> np.ndarray:
    training = np.hstack([model.data.x, model.data.confounders])
    same = _same_values(values, training)
    if ids is None or stored.record["id"] is None:
        return same
    # Values find a training row under another ID too, where they are fine enough to tell people apart.
    telling = len(np.unique(np.nan_to_num(training), axis=0)) == len(training)
    return seen_among(ids, stored.training_ids()) | (same & telling)


def _outside(model: OnsetModel, values: np.ndarray, names: list[str]) -> np.ndarray:
    """Which rows are far outside the training range, as they are when units differ."""
    training = np.ma.masked_invalid(np.hstack([model.data.x, model.data.confounders]))
    margin = _FAR * training.std(0)
    far = (values < (training.min(0) - margin).filled(-np.inf)) | (
        values > (training.max(0) + margin).filled(np.inf)
    )
    if far.any():
        log.warning(
            "%d rows lie far outside the training range in %s, and are marked 'atypical'. Check the units.",
            far.any(1).sum(),
            listing(dict.fromkeys(np.array(names)[far.any(0)])),
        )
    return far.any(1)


def predict_onset(
    model: Location,
    table: TableSource,
    out: Location | None = None,
    *,
    missing: Sequence[str] = (),
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each row of `table`, in order; also written to the CSV file `out`, if given.

    `missing` adds to the codes for missing values that the model was fitted with.
    """
    check_csv(out, overwrite, inputs=[model, table])
    stored, table = StoredOnset.open(model), read_table(table)
    record, fitted = stored.record, stored.model()
    names, levels = list(fitted.data.names), record["confounders"]
    if lacking := _lacking(table, [*names, *levels]):
        raise UserError(f"The model needs {listing(map(repr, lacking), 30)}. {next(iter(lacking.values()))}")
    codes = parse_missing([*record["settings"].get("missing", ()), *missing])
    x, (confounders, sources) = read_features(table, names, codes), read_confounders(table, levels, codes)
    values, id_column = np.hstack([x, confounders]), _id_column(table, record["id"])
    ids = table.text(id_column) if id_column else None
    gaps = pd.DataFrame(np.isnan(values).T).groupby(np.array([*names, *sources]), sort=False).any()
    if gaps.to_numpy().any():
        counts = listing((f"{name} {count}" for name, count in gaps.sum(axis=1).items() if count), 50)
        log.warning("Missing values, which are filled in and widen the interval: %s.", counts)
    columns = {
        **prediction_columns(*fitted.predict(x, confounders)),
        "in_training": _in_training(stored, fitted, values, ids),
        "missing": gaps.to_numpy().sum(0),
        "atypical": _outside(fitted, values, [*names, *sources]),
    }
    return write_csv(out, with_id(columns, id_column, ids))
