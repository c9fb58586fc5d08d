"""Finds columns that give the target away, alone or in a linear combination."""

import numpy as np

EXACT = 0.005
"""A combination is exact if it leaves this share of the target's SD, or no more than rounding would."""
NEARLY = 0.15
_SPARE_ROWS = 10


def _step(column: np.ndarray) -> float:
    """The rounding of a measurement, such as 1 for ages in whole years; 0 for a code with a few levels."""
    if len(np.unique(column)) >= 10:
        for step in (1.0, 0.5, 0.1, 0.01):
            if np.allclose(column / step, np.round(column / step), rtol=0, atol=1e-6):
                return step
    return 0.0


def _fit(x: np.ndarray, y: np.ndarray) -> tuple[bool, np.ndarray]:
    """Whether the columns give y away on their complete rows, and the size of each one's part in it."""
    complete = ~np.isnan(x).any(1)
    x, y = x[complete], y[complete]
    if len(y) < x.shape[1] + _SPARE_ROWS or not y.std():
        return False, np.zeros(x.shape[1])
    scale = np.where(x.std(0) > 0, x.std(0), 1)
    design = (x - x.mean(0)) / scale
    parts = np.linalg.lstsq(design, y - y.mean())[0]
    left = np.sqrt(np.square(y - y.mean() - design @ parts).sum() / (len(y) - x.shape[1] - 1))
    if left > NEARLY * y.std():
        return False, np.abs(parts)
    steps = np.array([_step(column) for column in x.T]) * parts / scale
    rounding = np.sqrt((np.square(steps).sum() + _step(y) ** 2) / 12)
    return bool(left <= max(EXACT * y.std(), 1.25 * rounding)), np.abs(parts)


def _close_pairs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The pairs of columns (pairs, 2) that come closest to y, each pair on the rows where both are known."""
    known = (~np.isnan(x)).astype(float)
    masked = np.ma.masked_invalid(x)
    x, y = ((masked - masked.mean(0)) / masked.std(0)).filled(0), ((y - y.mean()) / y.std())[:, None]
    with np.errstate(all="ignore"):
        count = known.T @ known
        mean_x, mean_y = x.T @ known / count, (known * y).T @ known / count
        own, cross = (x**2).T @ known / count - mean_x**2, x.T @ x / count - mean_x * mean_x.T
        with_y, of_y = (
            (x * y).T @ known / count - mean_x * mean_y,
            (known * y**2).T @ known / count - mean_y**2,
        )
        explained = with_y**2 * own.T + with_y.T**2 * own - 2 * with_y * with_y.T * cross
        share = explained / (own * own.T - cross**2) / of_y
    share = np.triu(np.where((count > _SPARE_ROWS) & (share < 1.001), share, 0), 1)
    best = np.argsort(-share, axis=None)[:20]
    return np.column_stack(np.unravel_index(best[share.flat[best] > 1 - NEARLY**2], share.shape))


def giveaways(x: np.ndarray, y: np.ndarray) -> list[int]:
    """A smallest set of columns of x (rows, columns; NaN where missing) that gives y away; or none."""
    gaps = np.isnan(x)
    # All columns at once, less the most incomplete ones where they would leave too few rows.
    most = np.argsort(gaps.sum(0), kind="stable")
    complete = (~np.logical_or.accumulate(gaps[:, most], axis=1)).sum(0)
    most = most[complete >= np.arange(1, len(most) + 1) + _SPARE_ROWS]
    for columns in (*np.arange(x.shape[1])[:, None], *_close_pairs(x, y), most):
        exact, parts = _fit(x[:, columns], y)
        if exact and len(columns):
            ranked = columns[np.argsort(-parts)]
            kept = next(
                ranked[:count] for count in range(1, len(ranked) + 1) if _fit(x[:, ranked[:count]], y)[0]
            )
            for column in kept[::-1]:
                if len(kept) > 1 and _fit(x[:, kept[kept != column]], y)[0]:
                    kept = kept[kept != column]
            return sorted(kept.tolist())
    return []


def event_giveaways(x: np.ndarray, event: np.ndarray) -> list[int]:
    """The columns of x that tell all events from all censored rows: by a cut, by codes or by blanks."""
    if min(event.sum(), (~event).sum()) < _SPARE_ROWS:
        return []

    def tells(column: np.ndarray) -> bool:
        blank = np.isnan(column)
        events, others = column[event & ~blank], column[~event & ~blank]
        if min(len(events), len(others)) < _SPARE_ROWS:
            return bool((blank == event).all() or (blank != event).all())
        coded = len(np.unique(column[~blank])) <= 5 and not np.isin(events, others).any()
        return bool(coded or events.min() > others.max() or events.max() < others.min())

    return [j for j, column in enumerate(x.T) if tells(column)]
