"""The bytes that each kind of task holds at its peak."""

from distmarker.onset.data import MOST_EXACT_ROWS, Data
from distmarker.onset.fit import BLOCK_ROWS
from distmarker.onset.sparse.posterior import BATCH_ROWS
from distmarker.settings.onset import KernelSearchSettings

_MATRICES = 40
"""The rows × rows matrices of a fit with a dozen base kernels, which few searches reach."""
_AUTOGRAD_MATRICES = 70
"""The same for the matrices that autograd keeps of one batch."""


def _table(data: Data) -> int:
    return 8 * len(data) * (data.x.shape[1] + data.confounders.shape[1] + 2)


def _exact(data: Data, rows: int) -> int:
    return 8 * (_MATRICES * min(rows, BLOCK_ROWS) ** 2 + 9 * rows**2 // 4) + 8 * _table(data) + 2**24


def selection(data: Data) -> int:
    """Selecting features."""
    return 12 * _table(data) + 64 * data.x.shape[1] ** 2 + 4096 * min(len(data), MOST_EXACT_ROWS)


def search(data: Data, settings: KernelSearchSettings) -> int:
    """Fitting a candidate, or weighing one."""
    return _exact(data, min(len(data), max(settings.search_rows, BLOCK_ROWS)))


def refit(data: Data, settings: KernelSearchSettings) -> int:
    """Refitting a kernel on all rows."""
    if not data.is_large:
        return _exact(data, len(data))
    points = settings.inducing_points
    return 8 * _AUTOGRAD_MATRICES * points * (points + BATCH_ROWS) + 8 * _table(data)


def result(data: Data, settings: KernelSearchSettings) -> int:
    """What a refit saves, as text."""
    return 40 * len(data) + 24 * settings.inducing_points**2 * data.is_large
