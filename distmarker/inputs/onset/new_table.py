"""Reads a table to predict, and works out which of its subjects the model was trained on."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distmarker.errors import UserError, listing
from distmarker.inputs.onset.rows import Reader
from distmarker.inputs.onset.visits import History
from distmarker.inputs.people import people
from distmarker.inputs.subject_ids import plain_id
from distmarker.inputs.tables import Table, parse_missing
from distmarker.onset.prediction import Predictor, Rows

log = logging.getLogger("distmarker")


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


def model_reader(table: Table, record: Mapping[str, Any], missing: Sequence[str]) -> Reader:
    """Read `table` as the training table of this record was read, with more codes for missing values."""
    history = History(**record["history"]) if record.get("history") else None
    codes = parse_missing([*record["settings"].get("missing", ()), *missing])
    reader = Reader(table, _id_column(table, record["id"]), record["confounders"], codes, history)
    if history and reader.id_column is None:
        raise UserError(f"The model follows each subject's visits, so {table.name} needs {record['id']!r}.")
    return reader


def _lacking(reader: Reader, names: Sequence[str]) -> list[str]:
    return [column for column in reader.columns_for(names) if not reader.table.has(column)]


def read_rows(reader: Reader, names: Sequence[str]) -> Rows:
    """The features and confounders, or a refusal that names all that the table lacks."""
    if lacking := _lacking(reader, names):
        try:
            reader.table.find(lacking[0])
        except UserError as near_matches:
            raise UserError(f"The model needs {listing(map(repr, lacking), 30)}. {near_matches}") from None
    return reader.rows(names)


def training_rows_of(ids: np.ndarray | None, training_ids: np.ndarray | None, count: int) -> np.ndarray:
    """For each of `count` rows, a training row of the same person, or −1."""
    if ids is None or training_ids is None:
        return np.full(count, -1)
    everyone = pd.factorize(people([*training_ids, *ids]))[0]
    row_of = np.full(len(everyone), -1)
    row_of[everyone[: len(training_ids)]] = np.arange(len(training_ids))
    return row_of[everyone[len(training_ids) :]]


def read_for(predictor: Predictor, reader: Reader) -> tuple[Rows, np.ndarray, np.ndarray]:
    """The rows; which are of training subjects; and the fold whose model has not seen each, or −1.

    Only a table with IDs is predicted out of fold: without them, it is not one of subjects to choose from.
    """
    rows = read_rows(reader, predictor.final.data.names)
    ids = reader.table.text(reader.id_column) if reader.id_column else None
    by_id, (by_value, telling) = training_rows_of(ids, predictor.ids, len(rows)), predictor.same_values(rows)
    # Values find a training row under another ID too, where they are fine enough to tell people apart.
    known = np.where((by_id < 0) & telling, by_value, by_id)
    in_training = (by_value if ids is None or predictor.ids is None else known) >= 0
    fold_of = predictor.folds_of(known if ids is not None else by_id)
    if (fold_of >= 0).any():
        if lacking := _lacking(reader, predictor.features):
            log.warning("Training subjects are predicted in-sample, for lack of %s.", listing(lacking))
            return rows, in_training, np.full(len(rows), -1)
        rows = reader.rows(predictor.features)
    return rows, in_training, fold_of
