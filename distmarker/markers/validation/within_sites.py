"""What a marker adds within sites: it compares only scans of one site, and every subject weighs the same.

They must share a fold too, since each fold has its own model. A cell is one site's rows in one fold.
"""

import numpy as np

from distmarker.markers.validation.metrics import pairs

Cells = list[tuple[np.ndarray, np.ndarray]]
"""Each cell's rows, and their scores."""


def cells(scores: np.ndarray, folds: np.ndarray, sites: np.ndarray, y: np.ndarray) -> Cells:
    """The cells in which the target varies, from scores and folds (repeats, rows) and numbered sites."""
    found = []
    for own_scores, keys in zip(scores, folds * (sites.max() + 1) + sites, strict=True):
        order = np.argsort(keys, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        found += [(rows, own_scores[rows]) for rows in members if np.ptp(y[rows])]
    return found


def auc(within: Cells, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of the cells' AUCs, under each weighting of the rows (draws, rows).

    A cell counts by its subjects. Counted by its pairs, a site twice as large would count four times.
    """
    total, subjects = np.zeros((2, len(weights)))
    for rows, scores in within:
        right, every = pairs(scores, y[rows], weights[:, rows])
        size = weights[:, rows].sum(1) * (every > 0)
        total += size * right / np.where(every > 0, every, 1)
        subjects += size
    return total / np.where(subjects > 0, subjects, np.nan)


def r2(within: Cells, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of the target's variance about its cell's mean that is explained, under each weighting."""
    squares = np.zeros((len(weights), 2))
    for rows, scores in within:
        values, own = np.column_stack([y[rows] - scores, y[rows]]), weights[:, rows]
        values -= values.mean(0)
        squares += own @ values**2 - (own @ values) ** 2 / np.maximum(own.sum(1), 1e-30)[:, None]
    return 1 - squares[:, 0] / np.where(squares[:, 1] > 1e-9 * y.var(), squares[:, 1], np.nan)
