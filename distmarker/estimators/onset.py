"""The kernel search as a scikit-learn regressor."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from distmarker.errors import UserError, listing, unknown
from distmarker.estimators.groups import row_groups
from distmarker.inputs.covariates import covariate_column, named_as_category
from distmarker.inputs.onset.columns import Levels, find_levels, read_confounders
from distmarker.inputs.table_numbers import is_number
from distmarker.inputs.tables import MissingCodes, Table
from distmarker.onset.data import Data, check_size
from distmarker.onset.forecast import Forecast
from distmarker.settings.compute import Compute
from distmarker.settings.onset import KernelSearchSettings
from distmarker.store.folder import Location
from distmarker.store.onset import StoredOnset
from distmarker.workflows.onset.arrays import FEWEST_ROWS, learn_onset, save_onset

log = logging.getLogger("distmarker")

_DEFAULT = KernelSearchSettings()


def _tabular(x: Any) -> Any:
    """An xarray Dataset, or a DataArray with named columns, as a DataFrame."""
    return x.to_pandas() if type(x).__module__.startswith("xarray.") and len(x.dims) <= 2 else x


def _censored(data: Data, event: np.ndarray) -> Data:
    check_consistent_length(data.y, event)
    if event.ndim != 1 or not pd.Series(event).isin([0, 1, False, True]).all():
        raise UserError("`event` must be True or 1 for each onset, and False or 0 for each censored time.")
    if (over := data.y <= 0).all():
        raise UserError("With `event`, y is a time from each row onward, and none is above 0.")
    if over.any():
        log.warning("Left out of the fit: %d rows at or after onset, or with no follow-up.", over.sum())
    return replace(data, event=event.astype(bool)).take(~over)


class KernelSearchRegressor(RegressorMixin, BaseEstimator):
    """Gaussian-process regression whose kernel is found by search: the model that `onset fit` saves.

    X is (rows, columns), with NaN where missing: NumPy, pandas, Dask or xarray. Columns without names are
    called x0, x1 and so on. Candidates are fitted on the active Dask client, or else on threads.

    Args:
        kernel: A kernel to fit instead of searching, such as "LIN + SE(x0) * PER(x1)".
        adjust: Names or positions of the columns of X that are confounders, not features. A site's
            numbers, and those of "factor(NAME)", are categories.
        preset: "default" or "paper".
        random_state: The seed.
        options: Any other field of `KernelSearchSettings`, by name.
        compute: Workers to start or a scheduler to use.

    Attributes:
        kernel_: The fitted kernel, as text.
        selected_features_: The names of the features that passed selection.
        model_: The fitted `OnsetModel`.
    """

    def __init__(
        self,
        kernel: str | None = _DEFAULT.kernel,
        *,
        adjust: Sequence[str | int] = (),
        preset: str = _DEFAULT.preset,
        random_state: int = _DEFAULT.seed,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.kernel = kernel
        self.adjust = adjust
        self.preset = preset
        self.random_state = random_state
        self.options = options
        self.compute = compute

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))

    def fit(self, X: Any, y: Any, groups: Any = None, event: Any = None) -> Self:
        """Select features, search and refit. Rows with equal `groups` are one subject or family.

        With `event`, y is the time to onset where that is true, and to the last follow-up where it is false.
        """
        X = _tabular(X)
        if len(getattr(X, "shape", ())) == 2:
            check_size(*X.shape)  # Before a lazy array is computed.
        group_of = row_groups(X, groups)
        x, y = validate_data(
            self,
            X,
            y,
            dtype=float,
            y_numeric=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=FEWEST_ROWS,
        )
        group_of = np.arange(len(y)) if group_of is None else group_of
        check_consistent_length(y, group_of)
        names, self._confounders = self._names(), self._find_confounders(x)
        features = tuple(name for name in names if name not in self._confounders)
        data = Data(self._take(x, features), self._confounder_values(x), y.astype(float), group_of, features)
        data = data if event is None else _censored(data, np.asarray(event))
        given = {"kernel": self.kernel, "preset": self.preset, "seed": self.random_state or 0}
        self._settings = KernelSearchSettings(**given, **(self.options or {})).resolved()
        if event is not None and "bounds" in self._settings.given():
            raise UserError("`bounds` would be ignored beside `event`, whose times are always positive.")
        self.model_ = learn_onset(data, self._settings, compute=self.compute).model
        return self

    def _take(self, x: np.ndarray, columns: Sequence[str]) -> np.ndarray:
        place = {name: j for j, name in enumerate(self._names())}
        return x.take([place[name] for name in columns], 1)

    def _as_table(self, x: np.ndarray, column: str) -> Table:
        return Table(pd.DataFrame(self._take(x, [column]), columns=[column]), "X")

    def _find_confounders(self, x: np.ndarray) -> Levels:
        names, levels = self._names(), dict[str, Sequence[str] | None]()
        for entry in [self.adjust] if isinstance(self.adjust, str | int) else self.adjust:
            name = entry if isinstance(entry, str) else names[entry]
            if (column := covariate_column(name)) not in names:
                raise unknown("column", column, names, "X")
            levels |= find_levels(
                self._as_table(x, column), {column: named_as_category(name)}, MissingCodes()
            )
        return levels

    def _confounder_values(self, x: np.ndarray) -> np.ndarray:
        """Numbers as they are, and one indicator per category."""
        parts = [
            self._take(x, [column])
            if known is None
            else read_confounders(self._as_table(x, column), {column: known}, MissingCodes())[0]
            for column, known in self._confounders.items()
        ]
        return np.hstack([np.empty((len(x), 0)), *parts])

    @property
    def kernel_(self) -> str:
        """The fitted kernel, as text."""
        return self.model_.kernel

    @property
    def selected_features_(self) -> list[str]:
        """The names of the features that passed selection."""
        return list(self.model_.data.names)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The prediction for each row, and with `return_std` the SD of an observation around it.

        Named columns may come in any order, and among others. For censored times, it is the median time.
        """
        forecast = self._forecast(X)
        if return_std and forecast.time:
            raise UserError("A time to onset is skewed, and has no useful SD. Use predict_interval.")
        return (forecast.median, forecast.sd) if return_std else forecast.median

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high end of each row's 95% interval."""
        return self._forecast(X).interval

    def predict_risk(self, X: Any, time: float) -> np.ndarray:
        """Each row's chance of onset by a time, in the units of y. The model must be fitted with `event`."""
        forecast = self._forecast(X)
        return forecast.risk(*self.model_.checked_horizons(float(time)))

    def _forecast(self, X: Any) -> Forecast:
        check_is_fitted(self, "model_")
        X = _tabular(X)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            if lacking := [name for name in self._names() if name not in X.columns]:
                raise UserError(f"X lacks {listing(map(repr, lacking))}, which the model was fitted with.")
            X = X[self._names()]
        x = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        return self.model_.forecast(self._take(x, self.model_.data.names), self._confounder_values(x))

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the model as a folder of arrays and JSON, which `onset predict` reads too."""
        check_is_fitted(self, "model_")
        details = {
            "settings": self._settings.model_dump(mode="json"),
            "columns": self._names(),
            "named_columns": hasattr(self, "feature_names_in_"),
        }
        save_onset(self.model_, path, details, self._confounders, overwrite=overwrite)

    @classmethod
    def load(cls, path: Location) -> Self:
        """Read a model that `save` or `onset fit` wrote."""
        stored = StoredOnset.open(path)
        record, model = stored.record, stored.model()
        confounders = record["confounders"]
        if record.get("history"):
            raise UserError(f"{path} follows each subject's visits. Use predict_onset, which reads tables.")
        if text := [name for name, levels in confounders.items() if not all(map(is_number, levels or ()))]:
            raise UserError(
                f"{path} adjusts for the text in {listing(text)}. Use predict_onset, which reads tables."
            )
        settings = KernelSearchSettings.without_ignored(
            {
                name: value
                for name, value in record["settings"].items()
                if name in KernelSearchSettings.model_fields
            }
        )
        options = {
            name: value
            for name, value in settings.in_use().items()
            if name not in ("kernel", "preset", "seed")
        }
        self = cls(
            settings.kernel,
            adjust=[name if levels is None else f"factor({name})" for name, levels in confounders.items()],
            preset=settings.preset,
            random_state=settings.seed,
            options=options,
        )
        self.model_, self._confounders, self._settings = model, confounders, settings
        columns = record.get("columns", [*model.data.names, *confounders])
        self.n_features_in_ = len(columns)
        if record.get("named_columns", True):
            self.feature_names_in_ = np.array(columns, object)
        return self
