"""What the fit, the posterior and the search ask of a likelihood."""

from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from distmarker.onset.likelihoods.factor import Factor


class Calibration(NamedTuple):
    """A shift of the predictions, a factor on their SD, and the `skew` of `to_normal`."""

    shift: float = 0.0
    factor: float = 1.0
    skew: float = 0.0


def to_normal(scores: np.ndarray | float, skew: float) -> np.ndarray:
    """Jones and Pewsey's sinh–arcsinh, which makes skewed scores normal; −skew undoes it."""
    return np.sinh(np.arcsinh(scores) + skew) if skew else np.asarray(scores)


class Likelihood(Protocol):
    """How some rows' targets were observed, around a function with normal noise.

    A `covariance` is the function's, on those rows, and may be overwritten; `noise` is a variance.
    `errors` are y less a prediction, and `variances` are that prediction's, noise included.
    """

    y: np.ndarray

    def condition(
        self, covariance: Tensor, noise: float, spare: Tensor | None = None
    ) -> tuple[float, Factor]:
        """The log evidence, and the factor of normal observations that give the same posterior."""

    def gradient(self, factor: Factor, noise: float) -> tuple[float, Tensor]:
        """The slopes of minus the log evidence in the noise and in the covariance. It uses up the factor."""

    def trial(self, covariance: Tensor, noise: float, parent: Factor) -> tuple[float, float]:
        """From one factor: the log evidence up to a constant, and the log of a better overall scale."""

    def residuals(self, errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The errors that are to be expected, given what was observed."""

    def loss(self, errors: np.ndarray, variances: np.ndarray) -> float:
        """How poor predictions are, in nats over all rows."""

    def explained(self, errors: np.ndarray, variances: np.ndarray) -> float:
        """0 for predictions that use no feature, and 1 for perfect ones."""

    def calibrate(self, errors: np.ndarray, variances: np.ndarray, optimism: float = 1) -> Calibration:
        """What suits these errors best.

        New rows' squared errors are expected to be `optimism` times larger.
        """
