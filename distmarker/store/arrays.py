"""Cohorts made from plain arrays."""

import uuid
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distmarker.errors import UserError
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB, Matrix, Voxels

PLAIN = "x"
"""The modality name of a plain array."""


def _bounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.asarray(values, np.float32)
    if np.isinf(values).any():
        raise UserError("X contains infinity, or a value too large for float32.")
    return values


@dataclass(frozen=True)
class _Writer:
    """The target of `dask.array.store`."""

    matrix: Matrix

    def __setitem__(self, place: tuple[slice, slice], values: np.ndarray) -> None:
        self.matrix.write(place[0].start or 0, place[1].start or 0, _bounded(values))


@dataclass(frozen=True)
class InMemory:
    """An array (scans, voxels) that reads as a stored one does."""

    x: np.ndarray
    chunks: tuple[int, int]

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape[0], self.x.shape[1]

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((len(rows), len(self.x[0, columns])), np.float32) if out is None else out
        for row, scan in zip(rows, out, strict=True):
            scan[:] = self.x[row, columns]
        return out


def _written(x: Any, matrix: Matrix) -> Matrix:
    writer, height = _Writer(matrix), matrix.chunks[0]
    if hasattr(x, "dask"):
        whole = [size * -(-have // size) for size, have in zip(matrix.chunks, x.chunksize, strict=True)]
        x.rechunk(tuple(whole)).store(writer, lock=False)
    else:
        for start in range(0, len(x), height):
            writer[start:, :] = x[start : start + height]
    return matrix


def array_cohort(x: Any, folder: Folder, *, shared: bool = False) -> Cohort:
    """A NumPy or Dask array (scans, voxels) as a cohort, written to `folder` for workers to read.

    If its memory is `shared` with the tasks, a NumPy array in C order is read where it lies.
    """
    count, width = x.shape
    chunks = max(1, min(count, 16 * max(1, SLAB // width))), min(SLAB, width)
    values: Voxels
    if shared and isinstance(x, np.ndarray) and x.flags.c_contiguous:
        _bounded(np.array([np.fmin.reduce(x, None), np.fmax.reduce(x, None)]))
        values = InMemory(x, chunks)
    else:
        values = _written(x, Matrix(folder, (count, width), chunks))
    blank = np.full(count, "", object)
    modality = Modality(None, np.arange(width), np.ones(count, bool), True, blank, values)
    subjects = np.arange(count).astype(str).astype(object)
    return Cohort(
        folder, uuid.uuid4().hex, subjects, blank, pd.DataFrame(index=range(count)), {PLAIN: modality}, {}
    )
