"""The gain from each rule, corrected for having chosen among them on the same subjects.

All is on the scale of effects: a `ratio` of 2 doubles the whole sample's effect, and so about quarters
the trial.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from distmarker.trials.bootstrap import TAIL, Draws
from distmarker.trials.rules.candidates import FEWEST

POINTWISE = float(-ndtri(TAIL))
_NOISE_KEPT = 0.5
_MOST_CORRECTION = 0.8
"""An estimate is never below the bound that holds with this confidence, so it lies inside its interval."""


class Gain(NamedTuple):
    """What to expect of one rule in new subjects, if it is chosen."""

    effect: float
    effect_low: float
    ratio: float
    ratio_low: float
    ratio_high: float


def _fieller(
    part: np.ndarray, whole: float, variances: tuple[np.ndarray, np.ndarray, float], critical: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on part / whole, within [0, inf], from their variances and covariance."""
    of_part, shared, of_whole = (critical**2 * variance for variance in variances)
    a, b, c = whole**2 - of_whole, part * whole - shared, part**2 - of_part
    root = np.sqrt(np.maximum(b**2 - a * c, 0))
    crosses = (b + root > 0) & ((a < 0) | (whole > 0))
    low = np.where((part > 0) & (c > 0), np.where(crosses, c / (b + root), np.inf), 0)
    high = np.maximum((b + root) / a, 0) if whole > 0 and a > 0 else np.full(len(part), np.inf)
    return low, high


def _corrected_gain(apparent: np.ndarray, in_bag: np.ndarray, out_of_bag: np.ndarray) -> float:
    """The gain over everyone from choosing the best of C subgroups, from gains (C,) and (resamples, C)."""
    # A resample chooses as badly as half the subjects would, which hides real gains. So it chooses with
    # less of its noise, and is judged with more of the opposite noise: the two stay uncorrelated.
    choosing = apparent + _NOISE_KEPT * (in_bag - apparent)
    # Mean/SD is too high in few subjects, most of all out of bag. So the judgements are centred on the
    # apparent gain less its bias, which the resamples show.
    out_of_bag = np.where(np.isfinite(out_of_bag), out_of_bag, np.nan)
    unbiased = 2 * apparent - in_bag.mean(0)
    judging = (
        unbiased + out_of_bag - np.nanmean(out_of_bag, 0) + (1 / _NOISE_KEPT - 1) * (in_bag.mean(0) - in_bag)
    )
    judged = judging[np.arange(len(judging)), choosing.argmax(1)]
    judged = np.where(choosing.max(1) > 0, judged, 0)
    most = max(float(apparent.max()), 0)
    honest = min(float(judged[np.isfinite(judged)].mean()), most)
    # That gain has a median below the truth, for real markers and noise alike. A little of the apparent
    # gain restores it: the less, the more subgroups there were to choose from.
    return honest + (most - honest) / max(len(apparent), 8)


class Gains:
    """Of K subgroups with `sizes` (K,) subjects, of which 0 is everyone.

    `learning` multiplies the variance of each gain, where a marker was itself learned from these subjects.
    """

    def __init__(self, draws: Draws, sizes: np.ndarray, learning: float = 1.0) -> None:
        finite = np.isfinite(draws.in_bag)
        steady = np.isfinite(draws.estimate) & (finite.mean(0) >= 1 - TAIL)
        self.candidates = np.flatnonzero((sizes >= FEWEST) & (sizes < sizes[0]) & steady & steady[0])
        """The C subgroups that could be chosen."""
        self.whole, self._part = float(draws.estimate[0]), draws.estimate[self.candidates]
        self.worst = np.zeros(len(finite))
        """In each resample, the most standard errors by which any gain falls short."""
        self.best_by_resample = np.zeros(len(finite), int)
        if not len(self.candidates):
            return
        in_bag = np.where(finite, draws.in_bag, draws.estimate)
        parts, wholes = in_bag[:, self.candidates], in_bag[:, :1]
        self._gains = gains = parts - wholes
        self._held_out = draws.out_of_bag[:, self.candidates] - draws.out_of_bag[:, :1]
        self.best_by_resample = self.candidates[gains.argmax(1)]
        spread = gains.std(0, ddof=1)
        # Mean/SD varies more the larger it is, so the lower tail sets the bound, as in a percentile one.
        self.worst = ((gains.mean(0) - gains) / np.maximum(spread, 1e-12)).max(1)

        # A subgroup that happens to lack the outliers looks both better and more certain than it is. So
        # its gain is taken to vary at least as much as that of a random subgroup of its size.
        of_whole = float(wholes.var(ddof=1))
        of_gain = learning * np.maximum(spread**2, of_whole * (sizes[0] / sizes[self.candidates] - 1))
        shared = (parts.var(0, ddof=1) + of_whole - spread**2) / 2
        self._error = np.sqrt(of_gain)
        self._variances = of_gain + 2 * shared - of_whole, shared, of_whole

    def _corrected(self) -> np.ndarray:
        """Each effect, less as many standard errors as choosing the best one flatters it by."""
        part, error, best = self._part, self._error, self._part.argmax()
        honest = self.whole + _corrected_gain(part - self.whole, self._gains, self._held_out)
        most = max(float(np.quantile(self.worst, _MOST_CORRECTION)), 0)
        effect = part - np.clip((part[best] - honest) / max(error[best], 1e-12), 0, most) * error
        if self.whole <= 0:
            return effect
        least = self.whole * _fieller(part, self.whole, self._variances, most)[0]
        return np.where(least > 0, np.clip(least, effect, part), effect)

    def of_each(self, critical: float | None) -> dict[int, Gain]:
        """Each candidate's gain, with lower bounds at `critical` standard errors; None for no choice."""
        if not len(self.candidates):
            return {}
        part, whole = self._part, self.whole
        effect, critical = (part, POINTWISE) if critical is None else (self._corrected(), critical)
        ratio = np.maximum(effect, 0) / whole if whole > 0 else np.where(effect > 0, np.inf, np.nan)
        low = np.where(
            np.isnan(ratio), 0, np.fmin(_fieller(part, whole, self._variances, critical)[0], ratio)
        )
        high = np.fmax(_fieller(part, whole, self._variances, POINTWISE)[1], ratio)
        least = part - critical * np.sqrt(np.maximum(self._variances[0], self._error**2))
        rows = np.column_stack([effect, least, ratio, low, high]).tolist()
        return {int(k): Gain(*row) for k, row in zip(self.candidates, rows, strict=True)}


def critical_value(searches: Sequence[Gains]) -> float:
    """The standard errors at which the lower bounds of all these searches' gains hold together (max-t)."""
    return max(float(np.quantile(np.max([gains.worst for gains in searches], 0), 1 - TAIL)), POINTWISE)
