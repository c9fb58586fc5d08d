"""Predicts each row by a model that has not seen its subject, and marks the rows to doubt."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.errors import listing
from distmarker.onset.model import OnsetModel

log = logging.getLogger("distmarker")

_FAR = 3
"""How many SDs beyond the training rows' range a value is flagged at."""


@dataclass(frozen=True)
class Rows:
    """A table's features and confounders. `sources` names the column that each confounder came from."""

    features: pd.DataFrame
    confounders: np.ndarray
    sources: list[str]
    rates: list[str]
    """The features that are rates of change, and no columns of the table."""

    def __len__(self) -> int:
        return len(self.confounders)

    def x(self, names: Sequence[str]) -> np.ndarray:
        """Some features, as (rows, names)."""
        return np.ascontiguousarray(self.features[list(names)].to_numpy(float))

    def gaps(self, names: Sequence[str]) -> pd.DataFrame:
        """Which cells are missing, in the columns of these features and of the confounders."""
        measured = [name for name in names if name not in self.rates]
        missing = pd.DataFrame(np.isnan(np.hstack([self.x(measured), self.confounders])).T)
        return missing.groupby(np.array([*measured, *self.sources]), sort=False).any().T


@dataclass(frozen=True)
class Predictor:
    """The final model, and each fold's, which lacks the training rows whose `fold_of` is its number."""

    final: OnsetModel
    folds: Sequence[OnsetModel] = ()
    fold_of: np.ndarray | None = None
    ids: np.ndarray | None = None
    """Those of the training subjects: row by row, if there are folds."""

    @property
    def features(self) -> list[str]:
        """The features that any of the models uses."""
        return list(dict.fromkeys(name for model in (self.final, *self.folds) for name in model.data.names))

    def folds_of(self, training_rows: np.ndarray) -> np.ndarray:
        """The folds of some training rows. −1 stands for no row, and for no fold."""
        if self.fold_of is None or not self.folds:
            return np.full(len(training_rows), -1)
        return np.where(training_rows >= 0, self.fold_of[training_rows], -1)

    def columns(self, rows: Rows, fold_of: np.ndarray, horizons: Sequence[float]) -> pd.DataFrame:
        """Each row's forecast: by the model of its fold, or by the final one where that is −1."""
        parts = []
        for fold in np.unique(fold_of):
            model, own = self.final if fold < 0 else self.folds[fold], np.flatnonzero(fold_of == fold)
            forecast = model.forecast(rows.x(model.data.names)[own], rows.confounders[own])
            parts.append(pd.DataFrame(forecast.columns(horizons), index=own))
        return pd.concat(parts).sort_index()

    def _values(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The final model's inputs that are columns of a table: here, in the training rows, and by name."""
        data = self.final.data
        data = data.keep([j for j, name in enumerate(data.names) if name not in rows.rates])
        here, training = (
            np.hstack([rows.x(data.names), rows.confounders]),
            np.hstack([data.x, data.confounders]),
        )
        return here, training, np.array([*data.names, *rows.sources])

    def same_values(self, rows: Rows) -> tuple[np.ndarray, bool]:
        """The training row that each row equals, or −1; and whether all training rows differ.

        Values are compared to the digits that a spreadsheet keeps.
        """

        def keys(values: np.ndarray) -> list[bytes]:
            return [row.tobytes() for row in np.nan_to_num(values + 0.0, nan=np.inf).astype(np.float32)]

        here, training, _ = self._values(rows)
        known = {key: row for row, key in enumerate(keys(training))}
        return np.array([known.get(key, -1) for key in keys(here)], int), len(known) == len(training)

    def doubts(self, rows: Rows) -> dict[str, np.ndarray]:
        """Each row's count of missing inputs, and whether it is far outside the training range."""
        gaps, (here, training, names) = rows.gaps(self.final.data.names), self._values(rows)
        if gaps.to_numpy().any():
            counts = listing((f"{name} {count}" for name, count in gaps.sum().items() if count), 50)
            log.warning("Missing values, which are filled in and widen the interval: %s.", counts)
        known = np.ma.masked_invalid(training)
        margin = _FAR * known.std(0)
        far = (here < (known.min(0) - margin).filled(-np.inf)) | (
            here > (known.max(0) + margin).filled(np.inf)
        )
        if far.any():
            log.warning(
                "%d rows lie far outside the training range in %s, and are marked 'atypical'. "
                "Check the units.",
                far.any(1).sum(),
                listing(dict.fromkeys(names[far.any(0)])),
            )
        return {"missing": gaps.to_numpy().sum(1), "atypical": far.any(1)}
