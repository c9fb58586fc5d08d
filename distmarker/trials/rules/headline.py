"""The gain from the best cut-off, corrected for having chosen it on the same subjects.

All is on the scale of effects: a `ratio` of 2 doubles the whole sample's effect, and so about quarters
the trial.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from distmarker.trials.bootstrap import TAIL, Draws

FEWEST = 30
"""Subjects that a subgroup needs to be chosen, and changed subjects that a row needs to go unmarked."""
_NOISE_KEPT = 0.5


@dataclass(frozen=True)
class Headline:
    """The choice among K subgroups, of which 0 is everyone."""

    chosen: int
    best: int
    """The best subgroup, even where everyone does better; 0 if none is large enough."""
    best_by_resample: np.ndarray
    effect: float
    """What to expect, in new subjects, from choosing this way."""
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
    judging = out_of_bag + (1 / _NOISE_KEPT - 1) * (in_bag.mean(0) - in_bag)
    judged = judging[np.arange(len(judging)), choosing.argmax(1)]
    judged = np.where(choosing.max(1) > 0, judged, 0)
    most = max(float(apparent.max()), 0)
    # Few subjects are out of bag, which inflates mean/SD: the correction must never add to the gain.
    honest = min(float(judged[np.isfinite(judged)].mean()), most)
    # That gain has a median below the truth, for real markers and noise alike. A little of the apparent
    # gain restores it: the less, the more subgroups there were to choose from.
    return honest + (most - honest) / max(len(apparent), 8)


def headline(draws: Draws, sizes: np.ndarray) -> Headline:
    """Choose among subgroups of `sizes` (K,) subjects, and bound the gain over every choice on offer."""
    whole = float(draws.estimate[0])
    finite = np.isfinite(draws.in_bag)
    steady = np.isfinite(draws.estimate) & (finite.mean(0) >= 1 - TAIL)
    candidates = np.flatnonzero((sizes >= FEWEST) & (sizes < sizes[0]) & steady & steady[0])
    if not len(candidates):
        return Headline(0, 0, np.zeros(len(finite), int), whole, 1.0 if whole > 0 else np.nan, 0.0, np.inf)

    in_bag = np.where(finite, draws.in_bag, draws.estimate)
    part, parts, wholes = draws.estimate[candidates], in_bag[:, candidates], in_bag[:, :1]
    gains = parts - wholes
    spread = gains.std(0, ddof=1)
    # Mean/SD varies more the larger it is, so, as in a percentile interval, the lower tail sets the bound.
    worst = ((gains.mean(0) - gains) / np.maximum(spread, 1e-12)).max(1)
    pointwise = float(-ndtri(TAIL))
    critical = max(float(np.quantile(worst, 1 - TAIL)), pointwise)

    # A subgroup that happens to lack the outliers looks both better and more certain than it is. So
    # its gain is taken to vary at least as much as that of a random subgroup of its size.
    of_whole = float(wholes.var(ddof=1))
    of_gain = np.maximum(spread**2, of_whole * (sizes[0] / sizes[candidates] - 1))
    shared = (parts.var(0, ddof=1) + of_whole - spread**2) / 2
    of_part = of_gain + 2 * shared - of_whole
    lows = _fieller(part, whole, (of_part, shared, of_whole), critical)[0]
    highs = _fieller(part, whole, (of_part, shared, of_whole), pointwise)[1]

    best = int(part.argmax())
    held_out = draws.out_of_bag[:, candidates] - draws.out_of_bag[:, :1]
    effect = whole + _corrected_gain(part - whole, gains, held_out)
    ratio = max(effect, 0) / whole if whole > 0 else np.inf if effect > 0 else np.nan
    return Headline(
        chosen=int(candidates[best]) if part[best] > whole else 0,
        best=int(candidates[best]),
        best_by_resample=candidates[gains.argmax(1)],
        effect=effect,
        ratio=ratio,
        ratio_low=0.0 if np.isnan(ratio) else min(float(lows.max()), ratio),
        ratio_high=float(np.nanmax([highs.max(), 1, ratio])),
    )
