"""The markers as scikit-learn regressors: those of `distmarker train --target`."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from distmarker.estimators.marker import TARGET, MarkerEstimator
from distmarker.settings.compute import Compute


class _Regressor(RegressorMixin, MarkerEstimator):
    _target = (("target", TARGET),)

    def _column(self, y: np.ndarray) -> np.ndarray:
        return check_array(y, ensure_2d=False, dtype=float, ensure_min_samples=2, input_name="y").astype(str)

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each scan, in the units of y."""
        return self._scored(X).scores


class RDARegressor(_Regressor):
    """Randomized denoising autoencoders for a number. The arguments are those of `RDAClassifier`."""

    _method, _named = "rda", ("preset", "blocks", "penalty", "scaling")

    def __init__(
        self,
        *,
        preset: str | None = None,
        blocks: int | None = None,
        penalty: float | None = None,
        scaling: str | None = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.preset, self.blocks, self.penalty, self.scaling = preset, blocks, penalty, scaling
        self.random_state, self.options, self.compute = random_state, options, compute


class MKLRegressor(_Regressor):
    """Multi-kernel support vector regression. The arguments are those of `MKLClassifier`."""

    _method, _named = "mkl", ("norm", "svm_c", "scaling")

    def __init__(
        self,
        *,
        norm: float | None = None,
        svm_c: float | None = None,
        scaling: str | None = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.norm, self.svm_c, self.scaling = norm, svm_c, scaling
        self.random_state, self.options, self.compute = random_state, options, compute


class RidgeRegressor(_Regressor):
    """A ridge that tunes its own penalty. The arguments are those of `RidgeClassifier`."""

    _method, _named = "ridge", ("scaling",)

    def __init__(
        self,
        *,
        scaling: str | None = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.scaling = scaling
        self.random_state, self.options, self.compute = random_state, options, compute
