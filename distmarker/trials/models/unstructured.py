"""REML for a regression at each visit, with an unstructured covariance between visits: the MMRM.

Subjects seen at the same visits share their sums of squares, so a step costs the same however many
there are. All derivatives are taken where the current covariance is the identity, which keeps Newton's
method well conditioned even if visits are almost perfectly correlated.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

_JITTER = 1e-8
"""Added to each variance, relative to the outcome's, so that an outcome without noise still has a fit."""
_SPARE_SUBJECTS = 5
_MOST_STEPS, _TOLERANCE = 60, 1e-5


@dataclass(frozen=True)
class RepeatedFit:
    """A fit of n subjects at J visits, on p covariates."""

    visits: np.ndarray
    """(J,): the columns of the outcome that were used. The last is always among them."""
    coefficients: np.ndarray
    """(J, p)."""
    covariance: np.ndarray
    """(J, J)."""
    coefficient_influence: np.ndarray
    """(n, J, p)."""
    variance_influence: np.ndarray
    """(n,): on the variance at the last visit."""


@cache
def _symmetric_basis(size: int) -> np.ndarray:
    """(size², size·(size + 1)/2): each free entry of a symmetric matrix, as a flat matrix."""
    rows, columns = np.triu_indices(size)
    basis = np.zeros((size, size, len(rows)))
    basis[rows, columns, np.arange(len(rows))] = basis[columns, rows, np.arange(len(rows))] = 1
    return basis.reshape(size * size, -1)


def _summed_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum over patterns of the Kronecker products of (P, a, b) and (P, c, d), as (a, c, b, d)."""
    products = first.reshape(len(first), -1).T @ second.reshape(len(second), -1)
    return products.reshape(first.shape[1:] + second.shape[1:]).transpose(0, 2, 1, 3)


class _Patterns:
    """Sums over the subjects of each of P patterns of attendance. The last is of every visit."""

    def __init__(self, covariates: np.ndarray, outcome: np.ndarray) -> None:
        seen = ~np.isnan(outcome)
        codes = seen @ (1 << np.arange(seen.shape[1]))
        _, first, self.of_subject, self.counts = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        self.both_seen = seen[first, :, None] & seen[first, None, :]
        rows = np.column_stack([covariates, np.nan_to_num(outcome)])[np.argsort(self.of_subject)]
        sums = np.array([group.T @ group for group in np.split(rows, np.cumsum(self.counts)[:-1])])
        width = covariates.shape[1]
        self.xx, self.yx, self.yy = sums[:, :width, :width], sums[:, width:, :width], sums[:, width:, width:]


class _Step:
    """The GLS fit at one covariance, and the derivatives of the restricted likelihood there."""

    def __init__(self, sums: _Patterns, covariance: np.ndarray) -> None:
        visits, width = sums.yx.shape[1:]
        identity, counts = np.eye(visits), sums.counts[:, None, None]
        self.root = np.linalg.cholesky(covariance)
        precision = np.linalg.inv(np.where(sums.both_seen, covariance, identity)) * sums.both_seen
        self.whiten = self.root.T @ precision
        self.project = self.whiten @ self.root

        information = _summed_products(self.project, sums.xx).reshape(visits * width, -1)
        # A covariate that is constant among those seen gets no slope, in place of an error.
        information += np.diag(np.tile(1e-8 * (np.arange(width) > 0), visits))
        self.spread = np.linalg.inv(information)
        whitened = self.spread @ (self.whiten @ sums.yx).sum(0).ravel()
        self.coefficients = self.root @ whitened.reshape(visits, width)

        left = sums.yx - self.coefficients @ sums.xx
        scatter = sums.yy - self.coefficients @ sums.yx.mT - left @ self.coefficients.T
        squares = self.whiten @ (scatter + _JITTER * counts * identity) @ self.whiten.mT
        of_fit = np.tensordot(sums.xx, self.spread.reshape(visits, width, visits, width), ((1, 2), (1, 3)))
        squares += self.project @ of_fit @ self.project

        self.basis = basis = _symmetric_basis(visits)
        self.score = (squares - counts * self.project).sum(0).ravel() @ basis / 2
        mixed = _summed_products(self.project, (self.whiten @ left).mT)
        self.mixed = mixed.reshape(visits * width, -1) @ basis

        def curvature(second: np.ndarray) -> np.ndarray:
            return basis.T @ _summed_products(self.project, second).reshape(visits**2, -1) @ basis

        # When leaving depends on what was seen, only the observed information is right.
        self.curvature = curvature(squares - counts * self.project / 2)
        self.curvature -= self.mixed.T @ self.spread @ self.mixed
        expected = curvature(counts * self.project / 2)
        if np.linalg.eigvalsh(self.curvature - 0.1 * expected)[0] <= 0:
            self.curvature = expected

    def next_covariance(self) -> tuple[np.ndarray, float]:
        """Newton's step, cut short to stay positive definite, and its relative size."""
        move = (self.basis @ np.linalg.solve(self.curvature, self.score)).reshape(self.root.shape)
        sizes, directions = np.linalg.eigh(move)
        turned = self.root @ directions
        return (turned * (1 + np.clip(sizes, -0.9, 9))) @ turned.T, float(np.abs(sizes).max())


def _influence(
    at: _Step, pattern: np.ndarray, covariates: np.ndarray, outcome: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    residuals = np.nan_to_num(outcome - covariates @ at.coefficients.T)
    whitened = np.einsum("njk,nk->nj", at.whiten[pattern], residuals)
    on_mean = (whitened[:, :, None] * covariates[:, None, :]).reshape(len(outcome), -1)
    squares = whitened[:, :, None] * whitened[:, None, :] - at.project[pattern]
    on_covariance = squares.reshape(len(outcome), -1) @ at.basis / 2
    on_covariance -= on_covariance.mean(0) + on_mean @ at.spread @ at.mixed
    moves = on_covariance @ np.linalg.inv(at.curvature)
    shifts = ((on_mean - moves @ at.mixed.T) @ at.spread).reshape(len(outcome), len(at.root), -1)
    return at.root @ shifts, moves @ (np.outer(at.root[-1], at.root[-1]).ravel() @ at.basis)


def _supported_visits(seen: np.ndarray, width: int) -> list[int]:
    """The last visit, and as many earlier ones as enough subjects attended together, latest first."""
    visits = [seen.shape[1] - 1]
    for visit in reversed(range(visits[0])):
        if seen[:, [visit, *visits]].all(1).sum() >= len(visits) + width + _SPARE_SUBJECTS:
            visits.insert(0, visit)
    return visits


def _converged(sums: _Patterns) -> _Step | None:
    """Newton's method, from the covariance of those seen at every visit, drawn a little towards none."""
    covariance = 0.98 * sums.yy[-1] / sums.counts[-1] + 0.02 * np.eye(sums.yy.shape[1])
    for _ in range(_MOST_STEPS):
        step = _Step(sums, covariance)
        covariance, moved = step.next_covariance()
        if moved < _TOLERANCE:
            return _Step(sums, covariance)
    return None


def fit_repeated(covariates: np.ndarray, outcome: np.ndarray) -> RepeatedFit | None:
    """Fit `outcome` (n, J), NaN where unseen, on standardised `covariates` (n, p) whose first column is 1.

    Earlier visits that too few attended are left out. None if too few were seen at the last visit.
    """
    seen = ~np.isnan(outcome)
    if seen[:, -1].sum() <= covariates.shape[1]:
        return None
    centre = np.nansum(outcome, 0) / np.maximum(seen.sum(0), 1)
    scale = float(np.nanstd(outcome - centre)) or 1.0
    supported = _supported_visits(seen, covariates.shape[1])
    for first in range(len(supported)):
        visits = np.array(supported[first:])
        used = (outcome - centre)[:, visits] / scale
        sums = _Patterns(covariates, used)
        if at := _converged(sums):
            coefficients = scale * at.coefficients
            coefficients[:, 0] += centre[visits]
            on_coefficients, on_variance = _influence(at, sums.of_subject, covariates, used)
            covariance = scale**2 * at.root @ at.root.T
            return RepeatedFit(
                visits, coefficients, covariance, scale * on_coefficients, scale**2 * on_variance
            )
    return None


def with_intercept(columns: np.ndarray) -> np.ndarray:
    """A column of ones, then `columns` (n, c) standardised. A constant column becomes 0."""
    spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(0), np.inf)
    return np.column_stack([np.ones(len(columns)), (columns - columns.mean(0)) / spread])
