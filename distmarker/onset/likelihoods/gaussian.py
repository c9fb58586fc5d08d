"""Targets that are known exactly, for which inference is exact too."""

import math

import numpy as np
from torch import Tensor

from distmarker.onset.likelihoods.factor import Factor
from distmarker.onset.likelihoods.likelihood import Calibration


class Gaussian:
    """The `Likelihood` of targets y (rows,)."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y

    def condition(
        self, covariance: Tensor, noise: float, spare: Tensor | None = None
    ) -> tuple[float, Factor]:
        factor = Factor(covariance, noise, self.y)
        return factor.log_likelihood, factor

    def gradient(self, factor: Factor, noise: float) -> tuple[float, Tensor]:
        coefficients = factor.coefficients()
        weights = factor.invert().addr_(coefficients, coefficients, beta=0.5, alpha=-0.5)
        return weights.trace().item(), weights

    def trial(self, covariance: Tensor, noise: float, parent: Factor) -> tuple[float, float]:
        """The best overall scale has a closed form, and the evidence is taken there."""
        factor, rows = Factor(covariance, noise, self.y), len(self.y)
        scale = math.log(max(factor.misfit / rows, 1e-6))
        return -(rows * scale + factor.log_determinant) / 2, scale

    def residuals(self, errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return errors

    def loss(self, errors: np.ndarray, variances: np.ndarray) -> float:
        """Half by the squared error, which a few rows can decide, and half by the rescaled density."""
        by_error = math.log(np.mean(errors**2) + 1e-300)
        by_density = math.log(np.mean(errors**2 / variances) + 1e-300) + float(np.log(variances).mean())
        return len(errors) * (by_error + by_density) / 4

    def explained(self, errors: np.ndarray, variances: np.ndarray) -> float:
        """One less the variance of the errors over that of the target."""
        return float(1 - errors.var() / (self.y.var() or 1.0))

    def calibrate(self, errors: np.ndarray, variances: np.ndarray, optimism: float = 1) -> Calibration:
        """The model's constant has already centred the errors."""
        return Calibration(factor=float(np.sqrt(optimism * np.mean(errors**2 / variances))))
