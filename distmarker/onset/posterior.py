"""A Gaussian process conditioned on a sample, in standardised units."""

from collections.abc import Iterator

import numpy as np
import torch

from distmarker.onset.kernels.covariance import Buffers, Covariance
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.evidence import CONSTANT, noise_variance
from distmarker.onset.sample import Sample

TILE = 2**18
"""Elements of a covariance that are built at once, so that memory does not grow with the expression."""


def _tiles(
    expression: Expression, left: np.ndarray, right: np.ndarray, constant: float
) -> Iterator[tuple[slice, torch.Tensor]]:
    buffers, height = Buffers(), max(1, TILE // len(right))
    for start in range(0, len(left), height):
        buffers.release()
        rows = slice(start, start + height)
        yield rows, Covariance(expression, left[rows], right, constant, buffers).matrix


class Conditioned:
    """Predicts from `coefficients` at `points` (points, features), and the factor of their covariance."""

    def __init__(
        self, expression: Expression, points: np.ndarray, coefficients: torch.Tensor, lower: torch.Tensor
    ) -> None:
        self.expression, self._points = expression, points
        self._coefficients, self._lower = coefficients, lower

    def mean(self, x: np.ndarray, term: int | None = None) -> np.ndarray:
        """The expected target at rows x (rows, features), or the share of it that one term gives."""
        expression = self.expression if term is None else Expression((self.expression.terms[term],))
        mean = np.empty(len(x))
        for rows, tile in _tiles(expression, x, self._points, CONSTANT if term is None else 0.0):
            mean[rows] = torch.mv(tile, self._coefficients).numpy()
        return mean

    def variance(self, x: np.ndarray) -> np.ndarray:
        """The variance of a new observation at each row, noise included."""
        variance = np.empty(len(x))
        for start in range(0, len(x), 256):
            part = x[start : start + 256]
            cross = Covariance(self.expression, part, self._points, CONSTANT).matrix
            explained = self._explained(torch.linalg.solve_triangular(self._lower, cross.T, upper=False))
            own = Covariance(self.expression, part, part, CONSTANT).matrix.diagonal()
            variance[start : start + 256] = (own - explained).clamp_(min=0).numpy()
        return variance + noise_variance(self.expression)

    def _explained(self, whitened: torch.Tensor) -> torch.Tensor:
        """The variance that the points take from each new row, given their whitened covariances with it."""
        return whitened.square_().sum(0)


class Posterior(Conditioned):
    """Inference on all of the sample's rows at once."""

    def __init__(self, expression: Expression, sample: Sample) -> None:
        matrix = torch.empty(len(sample), len(sample), dtype=torch.float64)
        for rows, tile in _tiles(expression, sample.x, sample.x, CONSTANT):
            matrix[rows] = tile
        self.sample = sample
        self.log_likelihood, self.factor = sample.likelihood().condition(matrix, noise_variance(expression))
        super().__init__(expression, sample.x, self.factor.coefficients(), self.factor.lower)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error and predicted variance when its subject or family is left out.

        The parameters stay as they are, so one inverse gives every fold (Rasmussen and Williams, 5.4.2).
        """
        inverse, coefficients = torch.cholesky_inverse(self._lower).numpy(), self._coefficients.numpy()
        variances = 1 / inverse.diagonal()
        errors = coefficients * variances
        order = np.argsort(self.sample.groups, kind="stable")
        _, starts, sizes = np.unique(self.sample.groups[order], return_index=True, return_counts=True)
        for size in np.unique(sizes[sizes > 1]):
            rows = order[starts[sizes == size, None] + np.arange(size)]
            covariances = np.linalg.inv(inverse[rows[:, :, None], rows[:, None, :]])
            errors[rows] = np.einsum("gij,gj->gi", covariances, coefficients[rows])
            variances[rows] = np.einsum("gii->gi", covariances)
        # So far these are of the normal observations that stand in for the rows.
        stand_ins = self.factor
        variances = np.maximum(variances - stand_ins.noise, 0) + noise_variance(self.expression)
        return errors + (self.sample.y - stand_ins.y), variances
