"""The exact marginal likelihood of a standardised target, its gradient, and BIC."""

import math

import numpy as np
import torch
from torch import Tensor

from distmarker.onset.kernels.covariance import Buffers, Covariance
from distmarker.onset.kernels.expression import Expression

CONSTANT = 1.0
"""The prior variance of the constant that every model has."""
NOISE_FLOOR = 1e-6
"""Added to the noise variance, so that a target without noise still has a Cholesky factor."""


def noise_variance(expression: Expression) -> float:
    """The variance of one observation around the function."""
    return math.exp(expression.noise) + NOISE_FLOOR


class Factor:
    """The Cholesky factor of a covariance plus noise, computed in the covariance's own memory."""

    def __init__(self, covariance: Tensor, noise: float, y: np.ndarray) -> None:
        covariance.diagonal().add_(noise)
        # The transpose is the same matrix in LAPACK's order, which spares a copy.
        self.lower, failed = covariance.T, torch.empty((), dtype=torch.int32)
        torch.linalg.cholesky_ex(self.lower, out=(self.lower, failed))
        self._whitened = torch.linalg.solve_triangular(self.lower, torch.tensor(y[:, None]), upper=False)
        self.misfit = float(np.square(self._whitened.numpy()).sum())
        if failed.item() or not math.isfinite(self.misfit):
            raise FloatingPointError("the covariance is not positive definite")
        self.log_determinant = 2 * float(np.log(self.lower.numpy().diagonal()).sum())

    @property
    def log_likelihood(self) -> float:
        """The total over all rows, not their mean."""
        return -0.5 * (self.misfit + self.log_determinant + len(self.lower) * math.log(2 * math.pi))

    def coefficients(self) -> Tensor:
        """K⁻¹y, of shape (rows,)."""
        return torch.linalg.solve_triangular(self.lower.T, self._whitened, upper=True)[:, 0]

    def invert(self) -> Tensor:
        """K⁻¹, which overwrites the factor."""
        return torch.cholesky_inverse(self.lower, out=self.lower).T


def likelihood_and_gradient(
    expression: Expression, x: np.ndarray, y: np.ndarray, buffers: Buffers
) -> tuple[float, np.ndarray]:
    """The log marginal likelihood of y (rows,) given x (rows, features), and its gradient."""
    buffers.release()
    covariance = Covariance(expression, x, x, CONSTANT, buffers)
    factor = Factor(covariance.matrix, noise_variance(expression), y)
    coefficients = factor.coefficients()
    weights = factor.invert().addr_(coefficients, coefficients, beta=0.5, alpha=-0.5)  # −∂L/∂K
    by_noise = weights.trace().item() * math.exp(expression.noise)
    return factor.log_likelihood, -np.concatenate([[by_noise], covariance.gradient(weights)])


def bic(log_likelihood: float, parameters: int, rows: int) -> float:
    """The Bayesian information criterion; lower is better."""
    return parameters * math.log(rows) - 2 * log_likelihood
