"""A ridge at every penalty, each with its exact leave-one-group-out fit, from one decomposition.

The design (an intercept and any covariates) is not penalised, and is fitted afresh without each group.
Centring once on all rows would leak: the other scans' sum is then minus the held-out scan.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.markers.preparation.covariates import least_squares

PENALTIES = np.logspace(-3, 2.5, 23)
"""In units of the training scans' mean squared norm."""
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Spectrum:
    """The eigenvectors (rows, k) and eigenvalues of the adjusted training scans' Gram matrix."""

    vectors: np.ndarray
    values: np.ndarray

    @classmethod
    def of_gram(cls, gram: np.ndarray) -> Self:
        """From the Gram matrix itself."""
        values, vectors = np.linalg.eigh(gram)
        return cls(vectors, np.maximum(values, 0))

    @classmethod
    def of_scans(cls, scans: np.ndarray) -> Self:
        """From the scans (rows, voxels), which is cheaper where they outnumber their voxels."""
        vectors, singular, _ = np.linalg.svd(scans, full_matrices=False)
        return cls(vectors, singular**2)


@dataclass(frozen=True)
class Solution:
    """The ridge at the chosen penalty. The voxels' weights are `coefficients` times the training scans."""

    penalty: float
    coefficients: np.ndarray
    held_out: np.ndarray
    """What each row's scan adds to the design's prediction, in a fit without its group."""


def _by_size(groups: np.ndarray) -> Iterator[np.ndarray]:
    """The rows (groups, size) of the groups of each size."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield order[starts[sizes == size, None] + np.arange(size)]


def _left_out_errors(residuals: np.ndarray, own_fit: np.ndarray) -> np.ndarray:
    """Errors (groups, size) had each group been left out, from its own block of the hat matrix."""
    identity = (1 + _NEGLIGIBLE) * np.eye(own_fit.shape[1])  # A category with one scan is fitted exactly.
    return np.linalg.solve(identity - own_fit, residuals[..., None])[..., 0]


def solve(spectrum: Spectrum, design: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Solution:
    """The ridge whose penalty gives the least squared error on groups that were left out."""
    unit, solver = spectrum.values.sum() / len(y) or 1, least_squares(design)
    unexplained = y - design @ (solver @ y)
    shrinkage = spectrum.values / (spectrum.values + unit * PENALTIES[:, None])
    residuals = unexplained - (shrinkage * (unexplained @ spectrum.vectors)) @ spectrum.vectors.T
    errors, design_errors = np.empty_like(residuals), np.empty_like(y)
    for rows in _by_size(groups):
        by_design, vectors = design[rows] @ solver.T[rows].mT, spectrum.vectors[rows]
        design_errors[rows] = _left_out_errors(unexplained[rows], by_design)
        for error, residual, shrunk in zip(errors, residuals, shrinkage, strict=True):
            error[rows] = _left_out_errors(residual[rows], by_design + (vectors * shrunk) @ vectors.mT)
    best = np.argmin(np.mean(errors**2, axis=1))
    return Solution(
        float(PENALTIES[best]), residuals[best] / (unit * PENALTIES[best]), design_errors - errors[best]
    )
