"""Covariance matrices of an expression and their closed-form gradients, in float64.

Arrays of n×n go through torch, whose LAPACK and exponential are the faster; arrays of n×d stay in NumPy,
whose calls cost less.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from distmarker.onset.kernels.expression import Base, Expression
from distmarker.onset.kernels.families import FAMILIES


class Buffers:
    """Matrices that one evaluation after another reuses: fresh memory costs more than filling it."""

    def __init__(self) -> None:
        self._held: dict[tuple[int, int], list[Tensor]] = {}
        self._taken: dict[tuple[int, int], int] = {}
        self._spares: dict[tuple[int, int], Tensor] = {}

    def take(self, rows: int, columns: int) -> Tensor:
        """An uninitialised matrix, which is the caller's until `release`."""
        shape = rows, columns
        held, place = self._held.setdefault(shape, []), self._taken.get(shape, 0)
        if place == len(held):
            held.append(torch.empty(shape, dtype=torch.float64))
        self._taken[shape] = place + 1
        return held[place]

    def spare(self, rows: int, columns: int) -> Tensor:
        """The one matrix that every step may overwrite, and which therefore stays in the cache."""
        if (rows, columns) not in self._spares:
            self._spares[rows, columns] = torch.empty(rows, columns, dtype=torch.float64)
        return self._spares[rows, columns]

    def release(self) -> None:
        """Make every matrix free to be taken again."""
        self._taken.clear()


def _squared_distances(left: np.ndarray, right: np.ndarray, times: float, out: Tensor) -> Tensor:
    """`times` the squared distances, from a single matrix product."""
    first, second = np.ones((len(left), left.shape[1] + 2)), np.ones((len(right), right.shape[1] + 2))
    first[:, 2:], second[:, 2:] = left * (-2 * times), right
    first[:, 0] = times * np.einsum("ij,ij->i", left, left)
    second[:, 1] = times * np.einsum("ij,ij->i", right, right)
    return torch.mm(torch.from_numpy(first), torch.from_numpy(second).T, out=out)


class BaseMatrix:
    """One base kernel between the rows `left` and `right`."""

    def __init__(self, base: Base, left: np.ndarray, right: np.ndarray, buffers: Buffers) -> None:
        family = FAMILIES[base.family]
        self._base, self._profile = base, family.profile
        self._points, self._pullback = family.embed(left.take(base.features, 1), base.values)
        others = self._points if right is left else family.embed(right.take(base.features, 1), base.values)[0]
        self.matrix = out = buffers.take(len(left), len(right))
        # For distance kernels, ∂k/∂(squared distance) = −½ · _steepness · _decay.
        self._decay, self._steepness = out, 1.0
        if family.profile == "dot":
            torch.mm(torch.from_numpy(self._points), torch.from_numpy(others).T, out=out)
        elif family.profile == "gaussian":
            # Far below −100 the exponential gives subnormal numbers, which slow every later step.
            _squared_distances(self._points, others, -0.5, out).clamp_(-100, 0).exp_()
        elif family.profile == "matern32":
            distance = _squared_distances(self._points, others, 3, out).clamp_(1e-40, 1e4).sqrt_()
            self._decay, self._steepness = torch.neg(distance, out=buffers.take(*out.shape)).exp_(), 3.0
            torch.addcmul(self._decay, distance, self._decay, out=out)
        else:
            distance = _squared_distances(self._points, others, 5, out).clamp_(1e-40, 1e4).sqrt_()
            self._decay, self._steepness = torch.neg(distance, out=buffers.take(*out.shape)).exp_(), 5 / 3
            product = torch.mul(distance, self._decay, out=buffers.spare(*out.shape))
            torch.addcmul(self._decay.add_(product), distance, product, value=1 / 3, out=out)

    def gradient(self, weights: Tensor, spare: Tensor) -> tuple[float, np.ndarray]:
        """Σ weights · matrix and its gradient, for symmetric weights on one set of rows."""
        if self._profile == "dot":
            pull = torch.mm(torch.from_numpy(self._points).T, weights).numpy().T
            total = float(np.vdot(pull, self._points))
        else:
            gaussian = self._decay is self.matrix
            total = 0.0 if gaussian else torch.dot(weights.view(-1), self.matrix.view(-1)).item()
            padded = np.ones((self._points.shape[1] + 1, len(weights)))  # The last row yields the row sums.
            padded[:-1] = self._points.T
            sums = torch.mm(torch.from_numpy(padded), torch.mul(weights, self._decay, out=spare)).numpy()
            pull = (sums[:-1] - sums[-1] * padded[:-1]).T
            total += gaussian * float(sums[-1].sum())
        gradient = 2 * self._steepness * self._pullback(pull)
        return total, gradient.sum(1) if self._base.shared else gradient.ravel()


def _product(matrices: Sequence[Tensor], out: Tensor) -> Tensor:
    result = matrices[0]
    for matrix in matrices[1:]:
        result = torch.mul(result, matrix, out=out)
    return result


class Covariance:
    """An expression's kernel, plus `constant`, between two sets of rows. It has no noise.

    `known` holds the matrices of base kernels that were computed before, on the same rows.
    """

    def __init__(
        self,
        expression: Expression,
        left: np.ndarray,
        right: np.ndarray,
        constant: float = 0.0,
        buffers: Buffers | None = None,
        known: dict[Base, BaseMatrix] | None = None,
    ) -> None:
        self._expression, self._buffers = expression, buffers or Buffers()
        self._terms: list[list[BaseMatrix]] = []
        self.matrix = self._buffers.take(len(left), len(right))
        total = torch.tensor(constant, dtype=torch.float64)
        for term in expression.terms:
            parts = [(known or {}).get(b) or BaseMatrix(b, left, right, self._buffers) for b in term.factors]
            product = _product([part.matrix for part in parts], self._buffers.spare(*self.matrix.shape))
            total = torch.add(total, product, alpha=math.exp(term.level), out=self.matrix)
            self._terms.append(parts)
        if not expression.terms:
            self.matrix.fill_(constant)

    def gradient(self, weights: Tensor) -> np.ndarray:
        """The gradient of Σ weights · matrix in the order of `Expression.vector`, less the noise."""
        levels, values, spare = [], [], self._buffers.spare(*weights.shape)
        for term, parts in zip(self._expression.terms, self._terms, strict=True):
            for part in parts:
                others = [other.matrix for other in parts if other is not part]
                total, gradient = part.gradient(_product([weights, *others], spare), spare)
                values.append(math.exp(term.level) * gradient)
            levels.append(math.exp(term.level) * total)
        return np.concatenate([levels, *values])
