"""Resamples subjects, and gives every subgroup's effect in each resample."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from distmarker.trials.measures.measure import Measure

TAIL = 0.025
"""Each tail of the 95% intervals."""
_BLOCK = 2**18
"""Weights handled at once; few enough to stay in the processor's cache."""


def draw_counts(subjects: int, resamples: int, seed: int) -> np.ndarray:
    """How often each subject is drawn: (resamples, subjects) uint8."""
    random = np.random.default_rng(seed)
    counts = np.empty((resamples, subjects), np.uint8)
    step = max(1, _BLOCK // 8 // subjects)
    for start in range(0, resamples, step):
        block = counts[start : start + step]
        drawn = random.integers(subjects, size=block.shape) + subjects * np.arange(len(block))[:, None]
        block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(block.shape)
    return counts


@dataclass(frozen=True)
class Draws:
    """The effects of K subgroups: NaN in an empty one, infinite where all decline alike."""

    estimate: np.ndarray
    """(K,)."""
    in_bag: np.ndarray
    """(resamples, K)."""
    out_of_bag: np.ndarray
    """(resamples, K), among the subjects that each resample missed."""
    acceleration: np.ndarray
    """(K,), BCa's constant, from the jackknife."""

    def take(self, subgroups: list[int]) -> "Draws":
        """Some of the subgroups."""
        return Draws(*(part[..., subgroups] for part in vars(self).values()))

    def scaled(self, factors: np.ndarray) -> "Draws":
        """Each subgroup's effects, times its factor (K,)."""
        return Draws(
            self.estimate * factors, self.in_bag * factors, self.out_of_bag * factors, self.acceleration
        )


def resample(measure: Measure, terms: np.ndarray, counts: np.ndarray) -> Draws:
    """Weigh `terms` (n, K, f) by `counts` (resamples, n)."""
    flat = terms.reshape(len(terms), -1)
    sums = np.zeros((2, len(counts), flat.shape[1]))
    side = int(_BLOCK**0.5)
    for first in range(0, len(counts), side):
        for start in range(0, len(flat), side):
            block, rows = counts[first : first + side, start : start + side], flat[start : start + side]
            sums[0, first : first + side] += block.astype(float) @ rows
            sums[1, first : first + side] += (block == 0).astype(float) @ rows
    in_bag, out_of_bag = measure.effect(sums.reshape(2, len(counts), *terms.shape[1:]))
    total = terms.sum(0)
    without = measure.effect(total - terms)
    counted = (terms[..., 0] > 0) & np.isfinite(without)
    without = np.where(counted, without, 0)
    pull = counted * (without.sum(0) / counted.sum(0) - without)
    acceleration = np.nan_to_num((pull * pull * pull).sum(0) / (6 * (pull * pull).sum(0) ** 1.5))
    return Draws(measure.effect(total), in_bag, out_of_bag, acceleration)


def bca(draws: Draws) -> np.ndarray:
    """Bias-corrected and accelerated 95% bounds on each effect, (2, K), around its estimate."""
    ordered = np.sort(draws.in_bag, axis=0)
    valid = (~np.isnan(ordered)).sum(0)
    tied = np.isclose(ordered, draws.estimate, rtol=1e-9, atol=0)
    below = ((ordered < draws.estimate) & ~tied).sum(0) + tied.sum(0) / 2
    bias = ndtri((below + 0.5) / (valid + 1))
    shifted = bias + ndtri([[TAIL], [1 - TAIL]])
    levels = ndtr(bias + shifted / np.maximum(1 - draws.acceleration * shifted, 1e-9))
    places = np.clip(np.rint(levels * (valid + 1) - 1), 0, np.maximum(valid - 1, 0)).astype(int)
    low, high = np.take_along_axis(ordered, places, axis=0)
    return np.array([np.minimum(low, draws.estimate), np.maximum(high, draws.estimate)])
