"""A fitted model: its training rows, preparation and kernel, and the predictions that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from distmarker.onset.calibration import calibration
from distmarker.onset.data import Data
from distmarker.onset.fit import FINE, climb
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.notation import write
from distmarker.onset.likelihoods.evidence import bic
from distmarker.onset.posterior import Posterior
from distmarker.onset.preparation import Preparation
from distmarker.onset.sample import Sample

Z95 = 1.959963984540054
_BACKGROUND = 64


@dataclass(frozen=True, eq=False)
class OnsetModel:
    """`data` has the selected features only. `calibration` multiplies the predictive SD."""

    data: Data
    preparation: Preparation
    expression: Expression
    calibration: float = 1.0

    @classmethod
    def refit(cls, data: Data, start: Expression) -> Self:
        """Prepare all of `data`, fit the parameters of `start` to it, and calibrate the intervals."""
        preparation = Preparation.learn(data)
        sample = preparation.sample(data)
        posterior = Posterior(climb(start, sample, FINE)[0], sample)
        model = cls(data, preparation, posterior.expression, calibration(posterior))
        model.__dict__["posterior"] = posterior
        return model

    def __getstate__(self) -> dict:
        return {name: value for name, value in self.__dict__.items() if name != "posterior"}

    @cached_property
    def posterior(self) -> Posterior:
        """The process given the training rows. It is worked out on first use, and never stored."""
        return Posterior(self.expression, self.preparation.sample(self.data))

    @property
    def kernel(self) -> str:
        """The kernel as text."""
        return write(self.expression, self.data.names)

    @property
    def log_likelihood(self) -> float:
        """The exact log marginal likelihood of all training rows, in the target's units."""
        return self.posterior.log_likelihood - len(self.data) * float(np.log(self.preparation.target_scale))

    @property
    def bic(self) -> float:
        """BIC from that likelihood."""
        return bic(self.log_likelihood, self.expression.size, len(self.data))

    def background(self, rows: int) -> Sample:
        """A fixed subset of the prepared training rows, to average over."""
        return self.posterior.sample.at_most(rows, np.random.default_rng(0))

    def predict(self, x: np.ndarray, confounders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction and its SD for each row, in the target's units."""
        prepared = self.preparation.features(x, confounders)
        variance = self.calibration**2 * self.posterior.variance(prepared) + self._gap_variance(
            x, confounders
        )
        scale = self.preparation.target_scale
        return self.preparation.target_centre + scale * self.posterior.mean(prepared), scale * np.sqrt(
            variance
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
