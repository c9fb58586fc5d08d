"""How much better a subgroup starts than those it was picked from, and how much of that can be luck."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.trials.checks import correlation


@dataclass(frozen=True)
class Estimate:
    """A number, with each subject's influence on it."""

    value: float
    influence: np.ndarray

    @property
    def error(self) -> float:
        """Its standard error."""
        return float(np.linalg.norm(self.influence))

    def __add__(self, other: Self) -> "Estimate":
        return Estimate(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __mul__(self, other: Self) -> "Estimate":
        return Estimate(self.value * other.value, self.influence * other.value + other.influence * self.value)


def mean_of(values: np.ndarray, weights: np.ndarray) -> Estimate:
    """A weighted mean. `values` may be NaN where the weight is 0."""
    values, weights = np.where(weights > 0, values, 0), weights / max(weights.sum(), 1e-300)
    return Estimate(mean := float(weights @ values), weights * (values - mean))


def variance_of(values: np.ndarray, weights: np.ndarray) -> Estimate:
    """A weighted variance."""
    return mean_of((values - mean_of(values, weights).value) ** 2, weights)


def is_baseline(values: np.ndarray, start: np.ndarray) -> bool:
    """Whether `values` are the outcome's own baseline, in any unit."""
    known = ~np.isnan(values)
    return abs(correlation(values[known], start[known])) > 0.999


@dataclass(frozen=True)
class Selection:
    """Some subjects `picked` from a `pool`. Both are weights, per subject."""

    start: np.ndarray
    """The outcome at baseline, or the part of it that the selection could have favoured. Higher is worse."""
    pool: np.ndarray
    picked: np.ndarray
    on_baseline: bool
    """Whether it was by the outcome's own baseline alone."""

    @classmethod
    def by_rule(cls, start: np.ndarray, columns: np.ndarray, picked: np.ndarray) -> "Selection":
        """The selection that a rule on `columns` (n, c) makes among all who have them.

        A rule such as "a small hippocampus and a good score" picks lucky scores with no head start in all.
        So subjects are compared with those who are like them in every column that favours poor starters.
        """
        pool = ~np.isnan(columns).any(1)
        favours_good = np.ones(1, bool)
        if columns.shape[1] > 1:
            centred = np.where(pool[:, None], columns - columns[pool].mean(0), 0)
            centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
            favours_good = np.linalg.lstsq(centred, 1.0 * picked)[0] * (start @ centred) < 0
            alike = centred[:, ~favours_good]
            rest = start - alike @ np.linalg.lstsq(alike, start)[0]
        else:
            rest = start
        on_baseline = all(is_baseline(column, start) for column in columns.T[favours_good])
        return cls(rest, 1.0 * pool, 1.0 * (picked if favours_good.any() else pool), on_baseline)

    @property
    def head_start(self) -> Estimate:
        """How much better those picked start than the pool."""
        return mean_of(self.start, self.pool) - mean_of(self.start, self.picked)

    @property
    def evidence(self) -> float:
        """The head start, in standard errors of one that chance alone gives."""
        by_chance = variance_of(self.start, self.pool).value * (
            1 / max(self.picked.sum(), 1) - 1 / max(self.pool.sum(), 1)
        )
        return self.head_start.value / by_chance**0.5 if by_chance > 0 else 0.0

    def most_luck(self, change_variance: Estimate) -> Estimate:
        """The most of the head start that can be error. Another measurement may pick nothing but error.

        The baseline itself picks error only in proportion, and its variance is at most half that of a change.
        """
        spread = variance_of(self.start, self.pool)
        if not self.on_baseline or change_variance.value >= 2 * spread.value:
            return self.head_start
        inverse = Estimate(0.5 / spread.value, -0.5 * spread.influence / spread.value**2)
        return self.head_start * change_variance * inverse
