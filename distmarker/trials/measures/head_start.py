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

    @property
    def head_start(self) -> Estimate:
        """How much better those picked start than the pool."""
        return mean_of(self.start, self.pool) - mean_of(self.start, self.picked)

    @property
    def evidence(self) -> float:
        """The head start, in standard errors of one that chance alone gives."""
        pool, picked = self.pool.sum(), self.picked.sum()
        if not 0 < picked < pool:
            return 0.0
        ahead = self.pool @ self.start / pool - self.start
        by_chance = self.pool @ ahead**2 / pool * (1 / picked - 1 / pool)
        return float(self.picked @ ahead / picked / by_chance**0.5) if by_chance > 0 else 0.0

    def most_luck(self, change_variance: Estimate) -> Estimate:
        """The most of the head start that can be error. Another measurement may pick nothing but error.

        The baseline itself picks error only in proportion, and its variance is at most half that of a change.
        """
        spread = variance_of(self.start, self.pool)
        if not self.on_baseline or change_variance.value >= 2 * spread.value:
            return self.head_start
        inverse = Estimate(0.5 / spread.value, -0.5 * spread.influence / spread.value**2)
        return self.head_start * change_variance * inverse


class RuleColumns:
    """The baseline columns (n, c) that some rules read, NaN where unknown.

    A rule such as "a small hippocampus and a good score" picks lucky scores with no head start in all. So
    its subjects are compared with those who are like them in every column that favours poor starters.
    """

    def __init__(self, start: np.ndarray, columns: np.ndarray) -> None:
        self._start, self.measured = start, ~np.isnan(columns).any(1)
        centred = np.where(self.measured[:, None], columns - columns[self.measured].mean(0), 0)
        self._standard = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
        self._coefficients, self._link = np.linalg.pinv(self._standard), start @ self._standard
        self._is_baseline = np.array([is_baseline(column, start) for column in columns.T], bool)

    def selection(self, picked: np.ndarray) -> Selection:
        """What a rule that keeps those `picked` selects among all who have the columns."""
        favours_good, rest = np.ones(1, bool), self._start
        if len(self._link) > 1:
            favours_good = self._coefficients @ picked * self._link < 0
            if (alike := self._standard[:, ~favours_good]).size:
                rest = rest - alike @ np.linalg.lstsq(alike, rest)[0]
        kept = picked if favours_good.any() else self.measured
        return Selection(rest, 1.0 * self.measured, 1.0 * kept, bool(self._is_baseline[favours_good].all()))
