"""The precision of a mean slope in a planned trial, after Edland."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Components(NamedTuple):
    """The variances of a model with random intercepts and yearly slopes."""

    intercept_variance: float
    covariance: float
    slope_variance: float
    residual_variance: float


def slope_variance(
    components: Components, years: Sequence[float], last_visit: Sequence[float] | np.ndarray | None = None
) -> float:
    """The variance of an arm's mean slope, times its size, for visits at `years`.

    With dropout, the GLS information is summed over the shares whose `last_visit` is each visit.
    """
    times = np.asarray(years, float)
    intercept, covariance, slope, residual = components
    if last_visit is None:
        return float(slope + residual / np.sum((times - times.mean()) ** 2))
    rows = np.column_stack([np.ones_like(times), times])
    gram = np.cumsum(rows[:, :, None] * rows[:, None, :], axis=0)
    random = np.array([[intercept, covariance], [covariance, slope]])
    information = np.linalg.solve(residual * np.eye(2) + gram @ random, gram)
    return float(np.linalg.inv(np.average(information, axis=0, weights=last_visit))[1, 1])
