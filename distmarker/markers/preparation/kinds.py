"""Tells from a sample of the training rows what kind of data a modality is, and so how to prepare it."""

from enum import StrEnum

import numpy as np

from distmarker.markers.preparation.levels import log_level, robust_spread


class Kind(StrEnum):
    """What is done to a modality's values."""

    INTENSITY = "intensity"
    """Each scan is divided by its level."""
    SPARSE = "sparse"
    """Each map is divided by the square root of its volume, and the volume is a feature."""
    FEATURES = "features"
    """Each column is standardised, and its gaps are filled."""
    CONNECTOME = "connectome"
    """Each row is a triangle of a correlation matrix, and is replaced by that of its square root."""
    UNSCALED = "unscaled"


_FOREGROUND = 1 / 8
"""A voxel is foreground in a scan above this share of the mean of that scan's non-zero voxels."""
_LEAST_DENSE_OVERLAP = 0.5
_WIDE = 1000
"""Arrays with this many columns may be images."""
_LEAST_FOR_A_GAIN = 20


def stored_kind(recorded: str | None, scaling: str) -> Kind:
    """The kind in a record. Format 1 names none, and goes by its setting `scaling`."""
    return Kind(recorded or (Kind.UNSCALED if scaling == "none" else Kind.INTENSITY))


def foreground_counts(scans: np.ndarray) -> np.ndarray:
    """In how many of the scans (rows, voxels), which are overwritten, each voxel is foreground."""
    counts = np.zeros(scans.shape[1], np.uint16)
    for scan in np.abs(scans, out=scans):
        counts += scan > np.float32(_FOREGROUND * scan.sum(dtype=float) / max(1, np.count_nonzero(scan)))
    return counts


def is_sparse(counts: np.ndarray, scans: int) -> bool:
    """Whether a voxel in one scan's foreground is, on average, background in most of the others."""
    counts = counts.astype(float)
    return bool(counts @ (counts - 1) <= _LEAST_DENSE_OVERLAP * (scans - 1) * counts.sum())


def of_images(sample: np.ndarray) -> Kind:
    """The kind of scans, from some of their voxels (rows, voxels)."""
    return Kind.SPARSE if is_sparse(foreground_counts(sample.copy()), len(sample)) else Kind.INTENSITY


def _in_one_unit(sample: np.ndarray) -> bool:
    """Whether the variance is spread over more than a twentieth of the columns, as it is among voxels."""
    variances = sample.var(0, dtype=float)
    return bool(variances.sum() ** 2 >= np.count_nonzero(variances) / 20 * (variances @ variances))


def _differ_by_gain(sample: np.ndarray, levels: np.ndarray) -> bool:
    """Whether rows differ far more by one factor than in shape, as raw counts in regions do."""
    if sample.shape[1] < _LEAST_FOR_A_GAIN or sample.min() <= 0:
        return False
    shapes = np.log(sample) - log_level(levels)[:, None]
    return robust_spread(log_level(levels))[1] > 3 * float(np.median(shapes.std(0)))


def of_array(sample: np.ndarray, levels: np.ndarray, width: int, named: bool) -> Kind:
    """The kind of an array with no geometry, from some of its `width` columns and its rows' levels.

    `named` columns were ingested as features, so a few of them are never taken for intensities.
    """
    if width < _WIDE:
        return Kind.INTENSITY if not named and _differ_by_gain(sample, levels) else Kind.FEATURES
    if sample.sum(dtype=float) < 0.9 * np.abs(sample).sum(dtype=float):
        return Kind.UNSCALED if _in_one_unit(sample) else Kind.FEATURES
    if of_images(sample) is Kind.SPARSE:
        return Kind.SPARSE
    return Kind.INTENSITY if _in_one_unit(sample / np.maximum(levels, 1e-30)[:, None]) else Kind.FEATURES
