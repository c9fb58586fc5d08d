"""Whether scans lie on one another, judged by their outlines.

Correlation would not do: lesion and contrast maps correlate poorly and are fine. An outline is summed up
by its centre and its extent in each direction, which disease and tracer barely move and a lack of
registration does.
"""

from functools import lru_cache

import numpy as np

from distmarker.store.grid import Grid

TOLERANCE_MM = 6.0
"""How far a registered scan's outline may lie from the typical one."""
MOST_DISPLACED = 1 / 3
"""The share of scans beyond the tolerance above which they cannot have been registered."""
MOMENTS = 10
"""An outline's share of the grid, its centre (3) and the lower triangle of its covariance (6), in mm."""

_POINTS = 4096
_PAIRS = np.tril_indices(3)
_BRAIN_MM3 = 5e5
"""Less than any brain, and more than any lesion."""


@lru_cache(maxsize=4)
def probes(shape: tuple[int, ...]) -> np.ndarray:
    """Flat indices of voxels spread evenly over a grid."""
    # Multiples of these irrational steps fill a box without lining up with any face of an outline.
    steps = 1.2207440846057594 ** -np.arange(1, 4)
    index = ((0.5 + np.arange(_POINTS)[:, None] * steps) % 1 * shape).astype(np.intp)
    return np.unique(np.ravel_multi_index(tuple(index.T), shape))


@lru_cache(maxsize=4)
def _terms(shape: tuple[int, ...], spacing: tuple[float, ...]) -> np.ndarray:
    """What each probe adds to the moments, (points, MOMENTS)."""
    mm = (np.column_stack(np.unravel_index(probes(shape), shape)) - np.array(shape) / 2) * spacing
    return np.column_stack([np.ones(len(mm)), mm, mm[:, _PAIRS[0]] * mm[:, _PAIRS[1]]])


def measure(probed: np.ndarray, grid: Grid) -> np.ndarray:
    """Each scan's outline (scans, MOMENTS), from its values at the `probes` (scans, points)."""
    size = np.abs(probed, dtype=float)
    bright = size > size.mean(1, keepdims=True) / 8
    typical = (size * bright).sum(1) / np.maximum(bright.sum(1), 1)
    # Anything above a third of the typical value is inside, and a faint background is not.
    inside = np.clip(6 * size / np.maximum(typical, 1e-300)[:, None] - 1, 0, 1)
    signed = np.abs(probed.sum(1, dtype=float)) < 0.8 * size.sum(1)
    inside[signed] = size[signed] > 0  # A contrast map passes through 0 anywhere.
    sums = inside @ _terms(grid.shape, tuple(grid.spacing))
    means = sums / np.maximum(sums[:, :1], 1e-300)
    centre = means[:, 1:4]
    covariance = means[:, 4:] - centre[:, _PAIRS[0]] * centre[:, _PAIRS[1]]
    return np.column_stack([sums[:, 0] / probed.shape[1], centre, covariance])


def _half_axes(outlines: np.ndarray) -> np.ndarray:
    """The matrices (scans, 3, 3) that stretch a unit ball into each outline's ellipsoid."""
    covariance = np.zeros((len(outlines), 3, 3))
    covariance[:, _PAIRS[0], _PAIRS[1]] = outlines[:, 4:]
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(5 * np.maximum(variances, 0))[:, None] @ axes.transpose(0, 2, 1)


def _are_brains(share: np.ndarray, half_axes: np.ndarray, grid: Grid) -> bool:
    """Whether outlines are large, solid and of one size, unlike those of lesions or thresholded maps."""
    volume = share * np.prod(grid.shape) * grid.spacing.prod()
    low, middle, high = np.quantile(volume, [0.25, 0.5, 0.75])
    ellipsoid = 4 / 3 * np.pi * np.median(np.linalg.det(half_axes))
    large = middle > _BRAIN_MM3 or np.median(share) > 0.1
    return bool(large and high < 1.6 * low and middle > 0.5 * ellipsoid)


def displacements(outlines: np.ndarray, grid: Grid) -> np.ndarray:
    """How far each outline's surface lies from the median one, as a root mean square in mm.

    NaN where that says nothing: for a scan with no outline, a lone scan, and maps that are not whole brains.
    """
    found, known = np.full(len(outlines), np.nan), outlines[:, 0] >= 0
    share, centres, half_axes = outlines[known, 0], outlines[known, 1:4], _half_axes(outlines[known])
    if known.sum() > 1 and _are_brains(share, half_axes, grid):
        moved = np.square(centres - np.median(centres, 0)).sum(1)
        reshaped = np.square(half_axes - np.median(half_axes, 0)).sum((1, 2)) / 3
        found[known] = np.sqrt(moved + reshaped).round(2)
    return found


def unregistered(displacement: np.ndarray) -> bool:
    """Whether so many of these scans are displaced that it is no accident."""
    known = displacement[~np.isnan(displacement)]
    return bool(np.count_nonzero(known > TOLERANCE_MM) > MOST_DISPLACED * len(known))
