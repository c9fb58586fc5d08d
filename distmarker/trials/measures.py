"""Each design's effect, written as a function of sums over subjects.

A resample then changes only the weights in those sums, so that the bootstrap, its out-of-bag samples
and the jackknife of every subgroup are each one matrix product. Decline is positive throughout.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from distmarker.trials.models.edland import Components, slope_variance
from distmarker.trials.models.mixed import Lines, fit_mixed

Columns = dict[str, np.ndarray]
_DUST = 1e-10


class Measure(ABC):
    """One outcome on n subjects."""

    decline: np.ndarray
    """(n,): each subject's own decline, NaN where unknown."""

    @abstractmethod
    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        """For K subgroups (K, n): each subject's terms (n, K, f), and the subgroups' `mean`, `sd`, ..."""

    @abstractmethod
    def effect(self, sums: np.ndarray) -> np.ndarray:
        """The effect (...) from sums of the terms (..., f). The first term counts subjects."""

    def surest(self, subjects: np.ndarray, tail: float) -> np.ndarray | float:
        """The highest lower bound on the effect that so many subjects could ever support."""
        return np.inf


class Change(Measure):
    """Mean decline over its SD, or over the SD that `covariates` (each (n,)) leave."""

    def __init__(self, decline: np.ndarray, covariates: Sequence[np.ndarray] = ()) -> None:
        self.decline = decline
        columns = np.column_stack([*covariates, decline])
        # Standardised, so that sums of squares lose no digits and one tolerance suits any unit.
        scale = np.where(np.ptp(columns, axis=0) > 0, columns.std(0), 1)
        self._columns = (columns - columns.mean(0)) / scale
        self._scale, self._centre = scale[-1], decline.mean() / scale[-1]
        self._pairs = list(combinations_with_replacement(range(columns.shape[1]), 2))

    def _moments(self, sums: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The mean decline, and its variance before and after each covariate is swept out."""
        width, count = self._columns.shape[1], sums[..., 0]
        means = [sums[..., 1 + i] / count for i in range(width)]
        scatter = {
            (i, j): sums[..., 1 + width + place] - count * means[i] * means[j]
            for place, (i, j) in enumerate(self._pairs)
        }
        last, freedom = (width - 1, width - 1), count - 1
        steps = [(scatter[last], freedom)]
        for pivot in range(width - 1):
            # A covariate that is constant, or repeats an earlier one, drops out.
            usable = scatter[pivot, pivot] > _DUST * count
            weight = np.where(usable, 1 / scatter[pivot, pivot], 0)
            for i, j in [pair for pair in scatter if pair[0] > pivot]:
                scatter[i, j] = scatter[i, j] - weight * scatter[pivot, i] * scatter[pivot, j]
            freedom = freedom - usable
            steps.append((scatter[last], freedom))
        mean = means[-1] + self._centre
        variances = [np.where(s > _DUST * count, s, 0) / np.where(f > 0, f, np.nan) for s, f in steps]
        return np.where(np.abs(mean) < _DUST, 0, mean), variances

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        products = [self._columns[:, i] * self._columns[:, j] for i, j in self._pairs]
        shared = np.column_stack([np.ones(len(self.decline)), self._columns, *products])
        mean, variances = self._moments(members @ shared)
        names = [["sd"], ["sd", "sd_adjusted"], ["sd", "sd_without_marker", "sd_adjusted"]][
            len(variances) - 1
        ]
        spreads = {name: self._scale * np.sqrt(v) for name, v in zip(names, variances, strict=True)}
        return members.T[:, :, None] * shared[:, None, :], {"mean": self._scale * mean} | spreads

    def effect(self, sums: np.ndarray) -> np.ndarray:
        mean, variances = self._moments(sums)
        return np.where(mean == 0, 0, mean / np.sqrt(variances[-1]))


class PaperChange(Measure):
    """Mean decline over the root of the mean of the variances at start and end, as in the paper."""

    def __init__(self, start: np.ndarray, end: np.ndarray) -> None:
        self.decline = end - start
        start, end = start - start.mean(), end - start.mean()
        self._shared = np.column_stack([np.ones(len(start)), start, end, start**2 + end**2])

    @staticmethod
    def _moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, start, end, squares = np.moveaxis(sums, -1, 0)
        scatter = squares - (start**2 + end**2) / count
        return (end - start) / count, np.sqrt(
            np.where(scatter > _DUST * squares, scatter, 0) / (2 * count - 2)
        )

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        mean, sd = self._moments(members @ self._shared)
        return members.T[:, :, None] * self._shared[:, None, :], {"mean": mean, "sd": sd}

    def effect(self, sums: np.ndarray) -> np.ndarray:
        return np.divide(*self._moments(sums))


class Conversion(Measure):
    """The root of the Kaplan-Meier share converted by the horizon.

    `months` (n,) is when each subject was first seen converted, or else last seen, at most `horizon`.
    With everyone followed to the horizon this is the plain proportion.
    """

    def __init__(self, months: np.ndarray, converted: np.ndarray, horizon: float) -> None:
        self.decline = np.where(converted | (months >= horizon), converted, np.nan)
        self._step = np.unique(months, return_inverse=True)[1]
        self._converted = converted.astype(float)

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        terms, rates = np.zeros((*members.T.shape, 2)), np.zeros(len(members))
        for k, inside in enumerate(members):
            step, converted = self._step[inside], self._converted[inside]
            at_risk = np.cumsum(np.bincount(step)[::-1])[::-1]
            hazard = np.bincount(step, converted) / at_risk
            free, left = np.prod(1 - hazard), np.maximum(at_risk * (1 - hazard), 1)
            influence = free * (converted / left[step] - np.cumsum(hazard / left)[step])
            rates[k] = 1 - free
            terms[inside, k] = np.column_stack([np.ones(len(step)), rates[k] + len(step) * influence])
        return terms, {"mean": rates, "sd": np.sqrt(rates * (1 - rates))}

    def effect(self, sums: np.ndarray) -> np.ndarray:
        rate = sums[..., 1] / sums[..., 0]
        return np.sqrt(np.where(rate < _DUST, 0, np.minimum(rate, 1)))

    def surest(self, subjects: np.ndarray, tail: float) -> np.ndarray:
        # Where all convert, every resample agrees; this is the exact binomial bound for that case.
        return np.sqrt(tail ** (1 / subjects))


class Slope(Measure):
    """Mean decline per year, over the SD of one subject's slope in a trial with visits at `planned` years."""

    def __init__(self, lines: Lines, planned: Sequence[float]) -> None:
        self._lines, self._planned = lines, planned
        visits, time, square = lines.gram[:, 0, 0], lines.gram[:, 0, 1], lines.gram[:, 1, 1]
        rise = visits * lines.moment[:, 1] - time * lines.moment[:, 0]
        own = rise / np.where(visits > 1, visits * square - time**2, np.nan)
        self.decline = np.where(np.abs(own) < _DUST * np.sqrt(lines.square.mean()), 0, own)

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        terms, table = np.zeros((*members.T.shape, 3)), np.full((len(members), 6), np.nan)
        weights = np.array([1, slope_variance(Components(0, 0, 0, 1), self._planned)])
        for k, inside in enumerate(members):
            lines = self._lines.take(inside)
            if (lines.gram[:, 0, 0] > 2).sum() < 3 or not np.nan_to_num(self.decline[inside]).any():
                continue
            fit, count = fit_mixed(lines), inside.sum()
            variance = slope_variance(fit.components, self._planned)
            terms[inside, k, 0] = 1
            terms[inside, k, 1] = fit.slope + count * fit.slope_influence
            terms[inside, k, 2] = np.log(variance) + count * fit.variance_influence @ weights / variance
            table[k] = fit.slope, np.sqrt(variance), *fit.components
        return terms, dict(zip(["mean", "sd", *Components._fields], table.T, strict=True))

    def effect(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., 1] / sums[..., 0] * np.exp(-sums[..., 2] / sums[..., 0] / 2)
