"""Replaces each subject's correlation matrix by its square root.

A few strong networks dominate a correlation matrix, and the root evens them out. It learns nothing from
other subjects, so it cannot leak.
"""

from dataclasses import dataclass
from math import isqrt
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from distmarker.store.matrix import Voxels

_LEAST_REGIONS = 10
_ROUNDING = 0.05
"""How far below zero rounding may push an eigenvalue."""
_TRIANGLES = {"upper": lambda size: np.triu_indices(size, 1), "lower": lambda size: np.tril_indices(size, -1)}


def regions(width: int) -> int:
    """The size of the matrix that has `width` values off its diagonal on one side; 0 if there is none."""
    size = (1 + isqrt(1 + 8 * width)) // 2
    return size if size * (size - 1) == 2 * width and size >= _LEAST_REGIONS else 0


def _matrix(row: np.ndarray, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    matrix = np.eye(regions(len(row)))
    matrix[places] = matrix[places[::-1]] = np.nan_to_num(row)
    return matrix


def triangle(rows: np.ndarray) -> str | None:
    """Which triangle, read row by row, makes correlation matrices of these rows, if just one does."""
    size = regions(rows.shape[1])
    if not size or not np.abs(rows).max() <= 1:
        return None
    fitting = [
        name
        for name, places in _TRIANGLES.items()
        if all(np.linalg.eigvalsh(_matrix(row, places(size)))[0] > -_ROUNDING for row in rows)
    ]
    return fitting[0] if len(fitting) == 1 else None


@dataclass(frozen=True)
class Roots:
    """A view of stored connectomes that reads as their square roots. A gap counts as no correlation."""

    whole: "Voxels"
    triangle: str

    @property
    def shape(self) -> tuple[int, int]:
        """Subjects and connections."""
        return self.whole.shape

    @property
    def chunks(self) -> tuple[int, int]:
        """The smallest tile that can be read."""
        return self.whole.chunks[0], self.shape[1]

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill `out`, or a new float32 array (rows, columns)."""
        places, wanted = _TRIANGLES[self.triangle](regions(self.shape[1])), np.arange(self.shape[1])[columns]
        out = np.empty((len(rows), len(wanted)), np.float32) if out is None else out
        for start in range(0, len(rows), self.chunks[0]):
            some = slice(start, start + self.chunks[0])
            for row, root in zip(self.whole.read(rows[some], slice(None)), out[some], strict=True):
                values, vectors = np.linalg.eigh(_matrix(row, places))
                root[:] = ((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T)[places][wanted]
        return out
