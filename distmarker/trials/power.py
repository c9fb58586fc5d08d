"""The tests of a two-arm trial that loses nobody: their power and size.

Each takes one *effect* of the untreated course: the mean decline over its standard deviation or, for an
event, the square root of its risk. Sizes count the control arm, unrounded. The default path needs only
the standard library.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

from distmarker.errors import UserError
from distmarker.settings.trials import Trial

_NORMAL = NormalDist()


def root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses zero. Importing scipy.optimize would take longer than the command."""
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return high


def whole(count: float) -> float:
    """Round subjects up, ignoring floating-point dust. NaN and infinity pass through."""
    return max(1, math.ceil(count - 1e-9)) if math.isfinite(count) else count


@dataclass(frozen=True)
class Test(ABC):
    """A test whose statistic is about normal."""

    slowing: float = 0.25
    tail: float = 0.025
    sides: int = 2
    allocation: float = 1.0

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """The test of this trial."""
        return cls(trial.slowing, trial.alpha / trial.sides, trial.sides, trial.allocation)

    @abstractmethod
    def contrast(self, effect: float) -> tuple[float, float, float]:
        """The arms' difference, and its SD for one control under the null and under the alternative."""

    def power(self, effect: float, size: float) -> float:
        """The chance of a significant result."""
        difference, null, alternative = self.contrast(effect)
        return _NORMAL.cdf((difference * math.sqrt(size) + _NORMAL.inv_cdf(self.tail) * null) / alternative)

    def size(self, effect: float, power: float) -> float:
        """The size for this power: infinite without a decline, NaN for an unknown effect."""
        if not effect > 0:
            return math.nan if math.isnan(effect) else math.inf
        difference, null, alternative = self.contrast(effect)
        return ((_NORMAL.inv_cdf(power) * alternative - _NORMAL.inv_cdf(self.tail) * null) / difference) ** 2

    def reduction(self, effect: float, ratio: float, power: float) -> float:
        """How many times smaller a trial is when `effect` grows `ratio`-fold."""
        if effect > 0 and 0 < ratio < math.inf:
            return self.size(effect, power) / self.size(effect * ratio, power)
        return ratio**2


@dataclass(frozen=True)
class MeansTest(Test):
    """The difference of two means."""

    def contrast(self, effect: float) -> tuple[float, float, float]:
        spread = math.sqrt(1 + 1 / self.allocation)
        return self.slowing * effect, spread, spread

    def reduction(self, effect: float, ratio: float, power: float) -> float:
        return ratio**2


@dataclass(frozen=True)
class TTest(MeansTest):
    """The same by Student's t, after adjusting for so many `covariates`."""

    covariates: int = 0

    @property
    def _fewest(self) -> float:
        """The size that leaves two degrees of freedom."""
        return (4 + self.covariates) / (1 + self.allocation)

    def power(self, effect: float, size: float) -> float:
        if size < self._fewest:
            raise UserError(
                f"This t-test needs at least {math.ceil(self._fewest)} subjects per arm to complete."
            )
        from scipy.special import nctdtr, stdtrit

        difference, spread, _ = self.contrast(effect)
        freedom = size * (1 + self.allocation) - 2 - self.covariates
        # Chance imbalance in the covariates costs ANCOVA this much variance, on average.
        shift = difference * math.sqrt(size / (1 + self.covariates / (freedom - 1))) / spread
        right, wrong = nctdtr(freedom, [-shift, shift], stdtrit(freedom, self.tail)).tolist()
        # SciPy gives NaN where a tail is too small to compute.
        right, wrong = float(shift > 0) if math.isnan(right) else right, 0.0 if math.isnan(wrong) else wrong
        return min(right + wrong * (self.sides - 1), 1.0)

    def size(self, effect: float, power: float) -> float:
        size = super().size(effect, power)
        if not effect > 0:
            return size
        if size < 1e-2 or self.power(effect, self._fewest) >= power:
            return self._fewest
        return root(lambda n: self.power(effect, n) - power, self._fewest, 2 * size + 20 * self._fewest)


@dataclass(frozen=True)
class ProportionsTest(Test):
    """Two proportions, with the variance pooled under the null. Slowing is the relative fall in risk."""

    def contrast(self, effect: float) -> tuple[float, float, float]:
        control = min(effect**2, 1.0)
        treated = control * (1 - self.slowing)
        pooled = (control + self.allocation * treated) / (1 + self.allocation)
        null = math.sqrt((1 + 1 / self.allocation) * pooled * (1 - pooled))
        variance = control * (1 - control) + treated * (1 - treated) / self.allocation
        return control - treated, null, max(math.sqrt(variance), 1e-12)


@dataclass(frozen=True)
class LogRankTest(Test):
    """Schoenfeld's formula, for a trial that ends at the horizon. Slowing is the relative fall in hazard."""

    @property
    def hazard_ratio(self) -> float:
        """Of treated to control."""
        return max(1 - self.slowing, 1e-6)

    def events_per_control(self, effect: float) -> float:
        """The events of both arms."""
        risk = min(effect**2, 1.0)
        return risk + self.allocation * (1 - (1 - risk) ** self.hazard_ratio)

    def contrast(self, effect: float) -> tuple[float, float, float]:
        information = self.events_per_control(effect) * self.allocation / (1 + self.allocation) ** 2
        return -math.log(self.hazard_ratio) * math.sqrt(information), 1.0, 1.0
