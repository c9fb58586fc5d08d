"""Merges voxels on the way to a coarser grid, where interpolating would let a small lesion vanish."""

import numpy as np

from distmarker.inputs.images import Image, index_mapping
from distmarker.store.grid import Grid

_COARSER = 1.49
"""From this ratio of voxel sizes on, interpolating would all but skip some voxels."""


def is_coarser(grid: Grid, than: Grid) -> bool:
    """Whether a grid's voxels are so much larger, along some axis, that they should be averages."""
    return bool((grid.spacing / than.spacing).max() >= _COARSER)


def _boxes(size: int, width: float, centre: float) -> tuple[np.ndarray, float]:
    """Weights (boxes, size) of boxes that tile an axis, one of them at `centre`; and the first's centre."""
    first = centre + width * np.floor((-0.5 - centre) / width + 0.5)
    edges = np.arange(first - width / 2, size - 0.5 + width - 1e-6, width)
    covered = np.clip(edges[:, None] - (np.arange(size) - 0.5), 0, 1)
    return (np.diff(covered, axis=0) / width).astype(np.float32), first


def averaged(image: Image, grid: Grid) -> Image:
    """A finite image with its voxels merged to the size of `grid`'s, which keeps the sum of its values.

    Unless the two grids are tilted against each other, the merged voxels are `grid`'s own.
    """
    mapping, values, to_old = index_mapping(image.grid, grid), image.values, np.eye(4)
    widths = np.linalg.norm(mapping[:3, :3], axis=0)
    for axis in np.argsort(-np.abs(values.strides)):  # The slowest axis first, which needs no transposing.
        if widths[axis] >= _COARSER:
            weights, to_old[axis, 3] = _boxes(values.shape[axis], widths[axis], mapping[axis, 3])
            to_old[axis, axis] = widths[axis]
            values = _along(weights, values, axis)
    x, y, z = values.shape
    return Image(values, Grid((x, y, z), image.grid.affine @ to_old))


def _along(weights: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    """Multiply along one axis, walking the volume as it lies in memory."""
    flipped = tuple(np.flatnonzero(np.array(values.strides) < 0).tolist())
    others = sorted({0, 1, 2} - {axis}, key=lambda other: -abs(values.strides[other]))
    plain = np.flip(values, flipped).transpose(axis, *others)
    merged = np.tensordot(np.flip(weights) if axis in flipped else weights, plain, 1)
    return np.flip(merged.transpose(np.argsort([axis, *others])), flipped)
