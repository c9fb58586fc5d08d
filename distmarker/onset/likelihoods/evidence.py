"""The log marginal likelihood of an expression, its gradient, and BIC."""

import math

import numpy as np

from distmarker.onset.kernels.covariance import Buffers, Covariance
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.likelihood import Likelihood

CONSTANT = 1.0
"""The prior variance of the constant that every model has."""
NOISE_FLOOR = 1e-6
"""Added to the noise variance, so that a target without noise still has a Cholesky factor."""


def noise_variance(expression: Expression) -> float:
    """The variance of one observation around the function."""
    return math.exp(expression.noise) + NOISE_FLOOR


def evidence_and_gradient(
    expression: Expression, x: np.ndarray, likelihood: Likelihood, buffers: Buffers
) -> tuple[float, np.ndarray]:
    """The log marginal likelihood given x (rows, features), and its gradient in `expression.vector()`."""
    buffers.release()
    covariance, noise = Covariance(expression, x, x, CONSTANT, buffers), noise_variance(expression)
    evidence, factor = likelihood.condition(covariance.matrix, noise, buffers.take(len(x), len(x)))
    by_noise, weights = likelihood.gradient(factor, noise)
    return evidence, -np.concatenate([[by_noise * math.exp(expression.noise)], covariance.gradient(weights)])


def bic(log_likelihood: float, parameters: int, rows: int) -> float:
    """The Bayesian information criterion; lower is better."""
    return parameters * math.log(rows) - 2 * log_likelihood
