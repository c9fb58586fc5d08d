"""Inner products of scans: a slab of voxels at a time, and then adjusted for covariates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.markers.preparation.covariates import least_squares


def offset(sample: np.ndarray) -> np.ndarray:
    """A typical scan, from a few (rows, voxels). Subtracting it first keeps float32 products accurate.

    It cancels once the scans are centred. Being a median, it is not moved by one extreme scan.
    """
    rows = list(sample)
    while len(rows) >= 3:
        trios = zip(rows[::3], rows[1::3], rows[2::3], strict=False)
        rows = [np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)) for a, b, c in trios]
    return rows[0].copy()


def product(left: np.ndarray, right: np.ndarray, device: str) -> np.ndarray:
    """left (m, voxels) times the transpose of right (n, voxels). Half the work if they are one array."""
    if device == "cpu":
        return left @ right.T
    import torch

    first = torch.from_numpy(left).to(device)
    return (first @ (first if right is left else torch.from_numpy(right).to(device)).T).cpu().numpy()


@dataclass(frozen=True)
class Products:
    """Inner products (rows, columns) of scans, and the squared norms of both sets."""

    inner: np.ndarray
    row_norms: np.ndarray
    column_norms: np.ndarray

    @classmethod
    def adjusted(cls, gram: np.ndarray, design: np.ndarray, training: np.ndarray) -> Self:
        """Products of all scans with the training scans, after regressing the design out of the voxels.

        The slopes are linear in the training scans, so this needs only their Gram matrix. The design's
        intercept centres the scans, and cancels whatever offset the Gram matrix was computed with.
        """
        solver = least_squares(design[training])
        with_slopes = gram[:, training] @ solver.T
        between_slopes = solver @ with_slopes[training]
        with_slopes -= design @ between_slopes / 2
        inner = gram[:, training] - with_slopes @ design[training].T - design @ with_slopes[training].T
        norms = np.diag(gram) - 2 * np.einsum("ij,ij->i", with_slopes, design)
        return cls(inner, norms, norms[training])

    def take(self, rows: np.ndarray | slice) -> "Products":
        """The products of some rows."""
        return Products(self.inner[rows], self.row_norms[rows], self.column_norms)
