"""A permutation test of every voxel against the target, corrected over the brain by the largest statistic.

Covariates and sites are regressed out of both sides. What is left of the target is shuffled between whole
subjects of one site, and regressed again: the procedure of Smith in Winkler et al. (2014).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.markers import folds
from distmarker.markers.shares import slabs
from distmarker.markers.sites import indicators

SHUFFLES = 1000
ALPHA = 0.05
PIECE = 2048
"""Voxels in one product, whose result is still in the cache when its extremes are taken."""
_ROUNDING = 1e-5
"""Correlations closer than this are ties, which maps of zeros and ones are full of."""


def _orders(groups: np.ndarray, sites: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The row that each row takes its value from, in each of `count` shuffles (count, rows)."""
    orders = np.empty((count, len(groups)), np.intp)
    for members in folds.exchangeable(groups, sites):
        drawn = members[rng.permuted(np.tile(np.arange(len(members)), (count, 1)), axis=1)]
        # A subject's own scans change places too, or pairs of a case and a control would never differ.
        orders[:, members] = drawn if np.ptp(sites[members]) else rng.permuted(drawn, axis=2)
    return orders


@dataclass(frozen=True)
class Contrasts:
    """All that the test needs beside the voxels."""

    nuisance: np.ndarray
    """An orthonormal basis of the covariates and sites (rows, columns)."""
    targets: np.ndarray
    """The target and then its shuffles (1 + shuffles, rows), of length 1 and orthogonal to the nuisance."""

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        design: np.ndarray,
        sites: np.ndarray,
        groups: np.ndarray,
        rng: np.random.Generator,
        shuffles: int = SHUFFLES,
    ) -> Self | None:
        """None if the covariates and the numbered sites leave nothing of `y` to test."""
        basis, sizes, _ = np.linalg.svd(np.column_stack([design, indicators(sites)]), full_matrices=False)
        basis = basis[:, sizes > 1e-10 * sizes[0]]
        left = y - basis @ (y @ basis)
        if len(y) < basis.shape[1] + 2 or left.std() <= 1e-8 * y.std():
            return None
        targets = np.vstack([left, left[_orders(groups, sites, shuffles, rng)]])
        targets -= targets @ basis @ basis.T
        targets /= np.maximum(np.linalg.norm(targets, axis=1, keepdims=True), 1e-8 * np.linalg.norm(left))
        return cls(basis.astype(np.float32), targets.astype(np.float32))

    def correlate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's partial correlation with the target, and each shuffle's largest in size."""
        observed, largest = np.empty(values.shape[1], np.float32), np.zeros(len(self.targets), np.float32)
        for piece in slabs(values.shape[1], PIECE):
            fitted = self.nuisance.T @ values[:, piece]
            left = values[:, piece] - self.nuisance @ fitted
            squares, explained = (np.einsum("ij,ij->j", each, each, dtype=float) for each in (left, fitted))
            varies = squares > 1e-10 * explained
            left *= np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=varies).astype("f4")
            correlations = self.targets @ left
            observed[piece] = correlations[0]
            largest = np.max([largest, correlations.max(1), -correlations.min(1)], 0)
        return observed, largest[1:]

    def t(self, correlations: np.ndarray) -> np.ndarray:
        """Partial correlations as t statistics."""
        freedom = len(self.nuisance) - self.nuisance.shape[1] - 1
        return correlations * np.sqrt(freedom / np.maximum(1 - np.square(correlations, dtype=float), 1e-12))


@dataclass(frozen=True)
class Evidence:
    """The test's result, with an entry for each voxel."""

    t: np.ndarray
    p: np.ndarray
    """Corrected: the share of shuffles in which any voxel did as well."""
    threshold: float
    """The size of t that a voxel must pass."""

    @classmethod
    def of(cls, contrasts: Contrasts, observed: np.ndarray, largest: np.ndarray) -> Self:
        """From what `correlate` gave, over all the voxels."""
        ranked = np.sort(largest)
        as_good = len(ranked) - np.searchsorted(ranked, np.abs(observed) - _ROUNDING)
        limit = ranked[-int(ALPHA * (1 + len(ranked)))]
        return cls(contrasts.t(observed), (1 + as_good) / (1 + len(ranked)), float(contrasts.t(limit)))

    @property
    def significant(self) -> np.ndarray:
        """t where it survives the test, and 0 elsewhere."""
        return np.where(self.p <= ALPHA, self.t, 0)
