"""Reads a model's inputs from a table, in the same way for fitting and for predicting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.inputs.column_names import Role, is_named
from distmarker.inputs.onset.columns import Levels, read_confounders, read_features
from distmarker.inputs.onset.visits import History
from distmarker.inputs.people import people
from distmarker.inputs.tables import MissingCodes, Table
from distmarker.onset.prediction import Rows

_WHEN = (Role.SESSION, Role.VISIT_CODE_OR_DATE, Role.DAYS, Role.WEEKS, Role.MONTHS, Role.YEARS)


@dataclass(frozen=True)
class Reader:
    """How a model's columns are read from `table`."""

    table: Table
    id_column: str | None
    levels: Levels
    codes: MissingCodes
    history: History | None = None

    def columns_for(self, names: Sequence[str]) -> list[str]:
        """The columns that these features and the confounders need."""
        sources = self.history.sources if self.history else {}
        timed = [self.history.time] if self.history and sources.keys() & set(names) else []
        return list(dict.fromkeys([*(sources.get(name, name) for name in names), *self.levels, *timed]))

    def rows(self, names: Sequence[str], places: np.ndarray | None = None) -> Rows:
        """These features in some of the rows. A rate draws on earlier visits, among those rows or not."""
        places = np.arange(len(self.table)) if places is None else places
        table, rates = (
            self.table.take(places),
            [n for n in names if self.history and n in self.history.sources],
        )
        measured = [name for name in names if name not in rates]
        features = pd.DataFrame(read_features(table, measured, self.codes), columns=measured)
        if rates:
            assert self.history and self.id_column
            visits = self.visits_of(places)
            found = self.history.read(self.table.take(visits), self.id_column, rates, self.codes)
            features = pd.concat(
                [features, found.set_axis(visits).loc[places].reset_index(drop=True)], axis=1
            )
        confounders, sources = read_confounders(table, self.levels, self.codes)
        return Rows(features[list(names)], confounders, sources, rates)

    def visits_of(self, places: np.ndarray) -> np.ndarray:
        """The places of all rows of these rows' subjects."""
        assert self.id_column
        subjects = pd.Series(people(self.table.text(self.id_column)))
        return np.flatnonzero(subjects.isin(subjects.iloc[places]))

    def labelled(self, frame: pd.DataFrame, places: np.ndarray, target: str | None) -> pd.DataFrame:
        """Results for some rows, after their ID, and before whatever tells a subject's visits apart."""
        if self.id_column is None:
            return frame
        ids = self.table.text(self.id_column)[places]
        when = [c for c in self.table.columns if is_named(c, *_WHEN)] if len(set(ids)) < len(ids) else []
        when += [self.history.time] if self.history and self.table.has(self.history.time) else []
        kept = {c: self.table.text(c)[places] for c in when if c not in (*frame, self.id_column, target)}
        frame = frame.assign(**kept)
        frame.insert(0, "id" if not self.id_column or self.id_column in frame else self.id_column, ids)
        return frame
