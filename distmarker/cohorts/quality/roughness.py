"""How much fine detail a scan has, which further smoothing takes away."""

from functools import lru_cache

import numpy as np

_SIXTH_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1])
"""Blind to anatomy's slow changes, so that what remains depends on the smoothing."""
_REACH = np.array([-3, -2, -1, 0, 1, 2, 3, -5, 5])
"""A line's voxels. The last two only show that no edge is near."""
_LINES = 900
_FEWEST_LINES = 50
_ROUNDING = 12
"""Rounding alone gives a median sixth difference of six steps; under twice that, it hides the scan's own."""


@lru_cache(maxsize=4)
def probes(shape: tuple[int, ...]) -> np.ndarray:
    """Flat indices (9, lines) of short lines of voxels, along each axis in turn, in a grid's middle."""
    centres = (shape * np.random.default_rng(0).uniform(0.25, 0.75, (_LINES, 3))).astype(np.intp)
    lines = centres + _REACH[:, None, None] * np.tile(np.eye(3, dtype=np.intp), (_LINES // 3, 1))
    lines = lines[:, ((lines >= 0) & (lines < shape)).all((0, 2))]
    return np.ravel_multi_index(tuple(lines.transpose(2, 0, 1)), shape)


def _medians(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The median of each row's `counted` values."""
    ordered = np.sort(np.where(counted, values, np.inf))
    return ordered[np.arange(len(values)), counted.sum(1) // 2]


def measure(probed: np.ndarray) -> np.ndarray:
    """Each scan's median sixth difference over its typical value, from its `probes` (scans, 9, lines).

    Only lines wholly in tissue count, since a mask's edge is sharp however smooth the scan is. The result
    is NaN for a scan with too few of them, or with too few grey levels.
    """
    if probed.shape[2] < _FEWEST_LINES:
        return np.full(len(probed), np.nan)
    size = np.abs(probed)
    typical = _medians(size[:, 3], size[:, 3] > 0).astype(float)
    signed = (probed[:, 3] < 0).sum(1) > 0.1 * (size[:, 3] > 0).sum(1)
    in_tissue = size.min(1) > np.where(signed, 0, typical / 2)[:, None]
    detail = _medians(np.abs(_SIXTH_DIFFERENCE @ probed[:, :7].astype(float)), in_tissue)
    gaps = np.diff(np.sort(probed[:, 3]))
    step = np.where(gaps > 0, gaps, np.inf).min(1).astype(float)
    coarse = (step > typical / 200) & (detail < _ROUNDING * step)
    usable = (in_tissue.sum(1) >= _FEWEST_LINES) & ~coarse & (detail > 0)
    return np.divide(detail, typical, out=np.full(len(probed), np.nan), where=usable)
