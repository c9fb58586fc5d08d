"""The Cholesky factor of a covariance plus noise, which every likelihood works through."""

import math

import numpy as np
import torch
from torch import Tensor


class Factor:
    """The factor for targets y, computed in the covariance's own memory.

    `noise` is one variance for all rows, or one for each.
    """

    def __init__(self, covariance: Tensor, noise: float | np.ndarray, y: np.ndarray) -> None:
        self.noise, self.y = noise, y
        covariance.diagonal().add_(torch.as_tensor(noise, dtype=torch.float64))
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
        """The normal log density of y: the total over all rows, not their mean."""
        return -0.5 * (self.misfit + self.log_determinant + len(self.lower) * math.log(2 * math.pi))

    def coefficients(self) -> Tensor:
        """K⁻¹y, of shape (rows,)."""
        return torch.linalg.solve_triangular(self.lower.T, self._whitened, upper=True)[:, 0]

    def invert(self) -> Tensor:
        """K⁻¹, which overwrites the factor."""
        return torch.cholesky_inverse(self.lower, out=self.lower).T
