"""What the markers' classifiers and regressors share: fitting, scoring, saving and loading."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from distmarker.cluster import open_runner, stays_here
from distmarker.cohorts.matching import Matched
from distmarker.errors import UserError, listing
from distmarker.estimators.categories import Levels, coded, find_levels
from distmarker.estimators.groups import row_groups
from distmarker.estimators.held_model import HeldModel
from distmarker.markers.placement import suits_threads
from distmarker.markers.scoring import Scored
from distmarker.settings.compute import Compute
from distmarker.settings.markers import ESTIMATOR_COLUMNS, TrainSettings
from distmarker.store.arrays import array_cohort
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.model import Model
from distmarker.workflows.train import train

TARGET, _GROUP = ESTIMATOR_COLUMNS
_NOT_OPTIONS = ("label", "control", "case", "target", "group", "method", "seed")


class MarkerEstimator(BaseEstimator):
    """A marker that is trained by `distmarker.train`, and held in a temporary folder."""

    _method: ClassVar[str]
    _named: ClassVar[tuple[str, ...]]
    """The settings that are parameters of their own. None leaves one at its default."""
    _target: ClassVar[tuple[tuple[str, str], ...]]
    """The settings that say how to read the column `TARGET`."""
    _levels: Levels | None = None

    random_state: int
    options: dict[str, Any] | None
    compute: Compute | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self, "scaling", None) in (None, "auto")
        return tags

    def _column(self, y: np.ndarray) -> np.ndarray:
        """Learn what scikit-learn expects to know of y, and return it as the text of `TARGET`."""
        raise NotImplementedError

    def _saved_target(self) -> dict[str, Any]:
        return {}

    def _load_target(self, saved: dict[str, Any]) -> None:
        """The inverse of `_saved_target`. A command's model gives its settings instead."""

    def _array(self, X: Any, *, reset: bool) -> Any:
        """X as a NumPy or Dask array of numbers."""
        X = X.data if type(X).__module__.startswith("xarray.") else X
        if reset:
            self._levels = find_levels(X) if isinstance(X, pd.DataFrame) else None
        if self._levels:
            return coded(validate_data(self, X, reset=reset, skip_check_array=True), self._levels)
        if hasattr(X, "dask") and len(getattr(X, "shape", ())) == 2:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self, X, reset=reset, dtype=[np.float32, np.float64], ensure_all_finite="allow-nan"
        )

    @contextmanager
    def _cohort(self, X: Any, *, reset: bool) -> Iterator[Cohort]:
        """X as a cohort. For workers, an array is written to a temporary folder, not sent with tasks."""
        if isinstance(X, Cohort):
            if reset:
                self.n_features_in_ = X.shape[1]
            yield X
            return
        X = self._array(X, reset=reset)
        with tempfile.TemporaryDirectory(prefix="distmarker-") as directory:
            shared = stays_here(self.compute, small=suits_threads(X.size))
            yield array_cohort(X, Folder(directory), shared=shared)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on X, a `Cohort`, a data frame or a NumPy, Dask or xarray array, with one y per row.

        Rows with equal `groups` stay together in the inner folds, as a cohort's subjects do anyway.
        """
        named = {name: getattr(self, name) for name in self._named if getattr(self, name) is not None}
        fixed = {"group": _GROUP, "method": self._method, "seed": self.random_state or 0}
        settings = TrainSettings.model_validate((self.options or {}) | named | fixed | dict(self._target))
        together = row_groups(X, groups)
        with self._cohort(X, reset=True) as cohort:
            y = column_or_1d(y, warn=True)
            together = np.arange(len(y)) if together is None else together
            check_consistent_length(cohort.subjects, y, together)
            added = {TARGET: self._column(y), _GROUP: together.astype(str)}
            table, content = cohort.table.assign(**added), fingerprint(cohort.fingerprint, added)
            held = HeldModel()
            train(
                replace(cohort, table=table, fingerprint=content), held.path, settings, compute=self.compute
            )
        self._held = held
        return self

    @property
    def model_(self) -> Model:
        """The fitted model, which `distmarker.score` and `distmarker.maps` take."""
        return self._held.open()

    def _scored(self, X: Any) -> Scored:
        check_is_fitted(self, "_held")
        with self._cohort(X, reset=False) as cohort:
            matched = Matched.of(self.model_, cohort)
            if len(matched.rows) < len(cohort):
                lacking = listing(np.delete(cohort.subjects, matched.rows))
                raise UserError(
                    f"{lacking} lack a scan or a covariate. Leave them out, or use distmarker.score."
                )
            with open_runner(self.compute, small=matched.small) as runner:
                return matched.score(runner)

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the model as arrays and JSON, in the format of `distmarker train`."""
        check_is_fitted(self, "_held")
        names = list(getattr(self, "feature_names_in_", []))
        features = {"names": names, "count": self.n_features_in_, "levels": self._levels}
        self._held.save(path, {"estimator": self._saved_target() | {"features": features}}, overwrite)

    @classmethod
    def load(cls, path: Location) -> Self:
        """Read a model that `save` or `distmarker train` wrote."""
        record = Model.open(path).record
        settings, numeric = record["settings"], bool(record["settings"].get("target"))
        if record["method"] != cls._method or numeric != ("target" in dict(cls._target)):
            found = f"{record['method']} model of {'a number' if numeric else 'two groups'}"
            raise UserError(f"{path} holds the {found}, which {cls.__name__} cannot load.")
        own = record.get("estimator") or settings
        in_use = TrainSettings.without_ignored(settings).in_use()
        options = {name: value for name, value in in_use.items() if name not in _NOT_OPTIONS + cls._named}
        named = {name: settings[name] for name in cls._named}
        self = cls().set_params(random_state=settings["seed"], options=options, **named)
        self._load_target(own)
        features = own.get("features") or {"count": sum(m["voxels"] for m in record["modalities"])}
        self.n_features_in_, self._levels = features["count"], features.get("levels")
        self._held = HeldModel.copy_of(path)
        if features.get("names"):
            self.feature_names_in_ = np.array(features["names"], object)
        return self
