"""Writes and reads the tables that a fit saves, from which its figures and its report are drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distmarker.inputs.onset.new_table import training_rows_of
from distmarker.inputs.onset.training_table import Training
from distmarker.inputs.tables import csv_bytes, read_table
from distmarker.onset.prediction import Predictor
from distmarker.store.folder import Folder, Location
from distmarker.store.onset import StoredOnset

_TEXT = {"approach", "kernel", "feature", "move", "failure"}


def held_out_table(
    training: Training, predictor: Predictor, assessed: pd.DataFrame, horizons: Sequence[float]
) -> pd.DataFrame:
    """Every row, fitted or not, by a model that never saw its subject. A split has its fifth only."""
    frame, others = assessed.set_axis(training.places[assessed.index]), training.other_places
    if len(others) and predictor.folds:
        fold_of = predictor.folds_of(training_rows_of(training.ids(others), predictor.ids, len(others)))
        rest = predictor.columns(training.others, fold_of, horizons).set_axis(others)
        frame = pd.concat([frame, rest.assign(fold=np.where(fold_of < 0, np.nan, fold_of + 1))]).sort_index()
        frame = frame.astype({name: "Int64" for name in ("fold", "event") if name in frame})
    places = frame.index.to_numpy()
    frame.insert(0, "row", places + 1)
    frame = frame.reset_index(drop=True).assign(in_training=False)
    return training.reader.labelled(frame, places, training.facts["target"])


def write_results(folder: Folder, tables: dict[str, pd.DataFrame], details: dict[str, Any]) -> None:
    """Write the tables, their figures and the page."""
    # `onset predict` draws nothing, and need not load these.
    from distmarker.report import figures
    from distmarker.report.onset import onset_part
    from distmarker.report.onset_figures import onset_figures
    from distmarker.report.page import PAGE, page

    for name, frame in tables.items():
        folder.write(f"{name}.csv", csv_bytes(frame))
    for name, figure in onset_figures(tables, details["target"]).items():
        for file, content in figures.figure_files(name, figure, details["simulated"]).items():
            folder.write(file, content)
    folder.write(PAGE, page("Years to onset", [onset_part(details, folder)], simulated=details["simulated"]))


def _typed(cells: pd.Series) -> pd.Series:
    if cells.isin(["True", "False"]).all():
        return cells == "True"
    return pd.to_numeric(cells)


def read_onset_tables(model: Location) -> dict[str, pd.DataFrame]:
    """A saved model's tables by name, as `report.onset_figures` takes them."""
    stored, tables = StoredOnset.open(model), {}
    for name in (name for name in stored.record["files"] if name.endswith(".csv")):
        content = stored.folder.read(name)
        if content.count(b"\n") == 1:  # A model of the mean has no components.
            tables[name.removesuffix(".csv")] = pd.DataFrame(columns=content.decode().strip().split(","))
            continue
        frame = read_table(stored.folder.address(name)).frame
        # The user's own columns, before and after these, stay text.
        own = frame.loc[:, "row":"in_training"] if name == "held_out.csv" else frame
        tables[name.removesuffix(".csv")] = frame.assign(**{c: _typed(own[c]) for c in own if c not in _TEXT})
    return tables
