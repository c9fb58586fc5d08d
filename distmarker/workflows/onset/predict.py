"""`onset predict`: each row's years to onset, with a 95% interval and risks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from distmarker.inputs.onset.new_table import model_reader, read_for
from distmarker.inputs.tables import TableSource, read_table
from distmarker.store.folder import Location
from distmarker.store.onset import StoredOnset
from distmarker.workflows.csv_output import check_csv, write_csv


def predict_onset(
    model: Location,
    table: TableSource,
    out: Location | None = None,
    *,
    risk_at: Sequence[float] | float = (),
    missing: Sequence[str] = (),
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each row of `table`, in order; also written to the CSV file `out`, if given.

    A training subject is predicted by the model of the fold that left them out. `risk_at` has times in the
    target's units; by default, those that the model was assessed at. `missing` adds to the codes for
    missing values that the model was fitted with.
    """
    check_csv(out, overwrite, inputs=[model, table])
    stored = StoredOnset.open(model)
    predictor, record = stored.predictor(), stored.record
    horizons = predictor.final.checked_horizons(risk_at) or record.get("horizons", ())
    reader = model_reader(read_table(table), record, missing)
    rows, in_training, fold_of = read_for(predictor, reader)
    frame = predictor.columns(rows, fold_of, horizons)
    frame = frame.assign(in_training=in_training, **predictor.doubts(rows), out_of_fold=fold_of >= 0)
    return write_csv(out, reader.labelled(frame, np.arange(len(frame)), record.get("target")))
