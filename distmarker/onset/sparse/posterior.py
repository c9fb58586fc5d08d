"""Predicts from a trained sparse process, without GPyTorch."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.evidence import CONSTANT
from distmarker.onset.posterior import Conditioned

BATCH_ROWS = 1024
JITTER = 1e-6
"""Added to the variance at the inducing points, in training and in prediction alike."""


@dataclass(frozen=True)
class Inducing:
    """The inducing points (points, features), and the posterior of the function's whitened values there."""

    points: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    bound: float
    """The variational lower bound on the log marginal likelihood."""

    def to_json(self) -> dict[str, Any]:
        """The fields as lists."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        points, mean, covariance = (np.array(stored[name]) for name in ("points", "mean", "covariance"))
        return cls(points, mean, covariance, float(stored["bound"]))


class SparsePosterior(Conditioned):
    """The process given its values at the inducing points (Hensman, Matthews and Ghahramani 2015)."""

    def __init__(self, expression: Expression, inducing: Inducing) -> None:
        prior = Covariance(expression, inducing.points, inducing.points, CONSTANT).matrix
        prior.diagonal().add_(JITTER)
        lower = torch.linalg.cholesky(prior)
        coefficients = torch.linalg.solve_triangular(
            lower.T, torch.tensor(inducing.mean[:, None]), upper=True
        )
        super().__init__(expression, inducing.points, coefficients[:, 0], lower)
        self.log_likelihood, self._covariance = inducing.bound, torch.tensor(inducing.covariance)

    def _explained(self, whitened: Tensor) -> Tensor:
        return (whitened * (whitened - self._covariance @ whitened)).sum(0)
