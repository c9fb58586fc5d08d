"""One kernel fitted to training rows, and the forecasts that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from distmarker.onset.calibration import calibration
from distmarker.onset.data import Data
from distmarker.onset.fit import FINE, climb
from distmarker.onset.forecast import UNBOUNDED, Bounds, Forecast
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.notation import write
from distmarker.onset.likelihoods.evidence import bic
from distmarker.onset.likelihoods.likelihood import Calibration
from distmarker.onset.posterior import Posterior
from distmarker.onset.preparation import Preparation
from distmarker.onset.sample import Sample
from distmarker.onset.sparse.posterior import Inducing, SparsePosterior

_BACKGROUND = 64


@dataclass(frozen=True, eq=False)
class KernelModel:
    """`data` has the selected features only. With `inducing`, the posterior is a sparse one."""

    data: Data
    preparation: Preparation
    bounds: Bounds = UNBOUNDED
    expression: Expression = Expression()  # noqa: RUF009 (It is frozen.)
    calibration: Calibration = Calibration()  # noqa: RUF009
    inducing: Inducing | None = None

    def refit(self, start: Expression) -> Self:
        """The model with the parameters of `start` fitted to all rows, and its intervals calibrated."""
        posterior = Posterior(climb(start, self.sample, FINE)[0], self.sample)
        model = replace(self, expression=posterior.expression, calibration=calibration(posterior))
        model.__dict__["posterior"] = posterior
        return model

    def refit_sparse(self, start: Expression, points: int, seed: int, device: str) -> Self:
        """The same as a sparse variational process with at most this many inducing points."""
        from distmarker.onset.sparse.training import train  # Only this needs GPyTorch.

        expression, inducing, suited = train(start, self.sample, points, seed, device)
        return replace(self, expression=expression, calibration=suited, inducing=inducing)

    def to_json(self) -> dict[str, Any]:
        """What a refit has learned."""
        sparse = {"inducing": self.inducing.to_json()} if self.inducing else {}
        shift, factor, skew = self.calibration
        return {"shift": shift, "calibration": factor, "skew": skew, **self.expression.to_json(), **sparse}

    def with_json(self, stored: dict[str, Any]) -> Self:
        """The model on the same rows, with the result of `to_json`."""
        return replace(
            self,
            expression=Expression.from_json(stored),
            calibration=Calibration(stored.get("shift", 0.0), stored["calibration"], stored.get("skew", 0.0)),
            inducing=Inducing.from_json(stored["inducing"]) if "inducing" in stored else None,
        )

    def __getstate__(self) -> dict:
        return {name: value for name, value in self.__dict__.items() if name not in ("posterior", "sample")}

    @cached_property
    def sample(self) -> Sample:
        """The prepared training rows."""
        return self.preparation.sample(self.data)

    @cached_property
    def posterior(self) -> Posterior | SparsePosterior:
        """The process given the training rows. It is worked out on first use, and never stored."""
        if self.inducing:
            return SparsePosterior(self.expression, self.inducing)
        return Posterior(self.expression, self.sample)

    @property
    def kernel(self) -> str:
        """The kernel as text."""
        return write(self.expression, self.data.names)

    @property
    def log_likelihood(self) -> float:
        """The log marginal likelihood of all training rows, in the target's units."""
        return self.posterior.log_likelihood + self.preparation.log_stretch(self.data)

    @property
    def bic(self) -> float:
        """BIC from that likelihood."""
        return bic(self.log_likelihood, self.expression.size, len(self.data))

    def background(self, rows: int) -> Sample:
        """A fixed subset of the prepared training rows, to average over."""
        return self.sample.at_most(rows, np.random.default_rng(0))

    def forecast(self, x: np.ndarray, confounders: np.ndarray) -> Forecast:
        """The forecast for features x (rows, selected features) and confounders (rows, any)."""
        prepared, scale = self.preparation.features(x, confounders), self.preparation.target_scale
        variance = self.calibration.factor**2 * self.posterior.variance(prepared)
        mean = self.preparation.target_centre + scale * (
            self.posterior.mean(prepared) + self.calibration.shift
        )
        return self.forecast_of(mean, scale * np.sqrt(variance + self._gap_variance(x, confounders)))

    def forecast_of(self, mean: np.ndarray, sd: np.ndarray) -> Forecast:
        """A forecast on this model's scale."""
        return Forecast(
            mean, sd, self.preparation.time, self.bounds, float(self.data.y.max()), self.calibration.skew
        )

    def _gap_variance(self, x: np.ndarray, confounders: np.ndarray) -> np.ndarray:
        """Per row, the mean squared shift in training rows' predictions when they lose the same values."""
        gaps = np.isnan(np.hstack([x, confounders]))
        if not gaps.any():
            return np.zeros(len(x))
        rows = self.data.take(np.random.default_rng(0).permutation(len(self.data))[:_BACKGROUND])
        whole = np.hstack([rows.x, rows.confounders])

        def mean(values: np.ndarray) -> np.ndarray:
            return self.posterior.mean(self.preparation.features(*np.split(values, [x.shape[1]], axis=1)))

        patterns, pattern_of = np.unique(gaps, axis=0, return_inverse=True)
        before = mean(whole)
        return np.array([np.mean((mean(np.where(gap, np.nan, whole)) - before) ** 2) for gap in patterns])[
            pattern_of
        ]
