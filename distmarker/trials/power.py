"""Size, power and detectable slowing of a two-arm trial.

Every design is reduced to one *effect* of the untreated course: the mean decline over its standard
deviation or, for conversion, the square root of the rate. Sizes count subjects enrolled in the control
arm, unrounded. The default path needs only the standard library.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

from distmarker.errors import UserError
from distmarker.settings.trials import Trial

_NORMAL = NormalDist()


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses zero. Importing scipy.optimize would take longer than the command."""
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return high


@dataclass(frozen=True)
class Plan:
    """A trial's test. `covariates` counts those of an ANCOVA."""

    slowing: float = 0.25
    tail: float = 0.025
    sides: int = 2
    allocation: float = 1.0
    completing: float = 1.0
    t_test: bool = False
    proportions: bool = False
    covariates: int = 0

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """The plan for these settings."""
        return cls(
            slowing=trial.slowing,
            tail=trial.alpha / trial.sides,
            sides=trial.sides,
            allocation=trial.allocation,
            completing=1 - trial.dropout,
            t_test=trial.test == "t",
        )

    def _contrast(self, effect: float) -> tuple[float, float, float]:
        """The arms' difference, and its SD for one control under the null and under the alternative."""
        spread = math.sqrt(1 + 1 / self.allocation)
        if not self.proportions:
            return self.slowing * effect, spread, spread
        control = min(effect**2, 1.0)
        treated = control * (1 - self.slowing)
        pooled = (control + self.allocation * treated) / (1 + self.allocation)
        variance = control * (1 - control) + treated * (1 - treated) / self.allocation
        return control - treated, spread * math.sqrt(pooled * (1 - pooled)), max(math.sqrt(variance), 1e-12)

    @property
    def _fewest(self) -> float:
        """The size that leaves a t-test two degrees of freedom."""
        return (4 + self.covariates) / (1 + self.allocation) / self.completing

    def power(self, effect: float, size: float) -> float:
        """The chance of a significant result."""
        difference, null, alternative = self._contrast(effect)
        controls = size * self.completing
        shift = difference * math.sqrt(controls)
        if not self.t_test:
            return _NORMAL.cdf((shift + _NORMAL.inv_cdf(self.tail) * null) / alternative)
        if size < self._fewest:
            raise UserError(f"This t-test needs at least {math.ceil(self._fewest)} subjects per arm.")
        from scipy.special import nctdtr, stdtrit

        freedom = controls * (1 + self.allocation) - 2 - self.covariates
        # Chance imbalance in the covariates costs ANCOVA this much variance, on average.
        shift /= alternative * math.sqrt(1 + self.covariates / (freedom - 1))
        right, wrong = nctdtr(freedom, [-shift, shift], stdtrit(freedom, self.tail)).tolist()
        # SciPy gives NaN where a tail is too small to compute.
        right, wrong = 1.0 if math.isnan(right) else right, 0.0 if math.isnan(wrong) else wrong
        return min(right + wrong * (self.sides - 1), 1.0)

    def size(self, effect: float, power: float) -> float:
        """The size for this power: infinite without a decline, NaN for an unknown effect."""
        if not effect > 0:
            return math.nan if math.isnan(effect) else math.inf
        difference, null, alternative = self._contrast(effect)
        needed = _NORMAL.inv_cdf(power) * alternative - _NORMAL.inv_cdf(self.tail) * null
        size = (needed / difference) ** 2 / self.completing
        if not self.t_test:
            return size
        if size < 1e-2 or self.power(effect, self._fewest) >= power:
            return self._fewest
        return _root(lambda n: self.power(effect, n) - power, self._fewest, 2 * size + 20 * self._fewest)

    def detectable(self, effect: float, size: float, power: float) -> float:
        """The smallest slowing that a trial of this size detects with this power."""

        def power_at(slowing: float) -> float:
            return replace(self, slowing=slowing).power(effect, size)

        if (best := power_at(1.0)) < power:
            raise UserError(
                f"With {size:g} per arm, even halting the decline gives a power of {best:.2f}, "
                f"short of {power:g}. Enrol more, or ask for less power."
            )
        return _root(lambda slowing: power_at(slowing) - power, 1e-12, 1.0)

    def reduction(self, effect: float, ratio: float, power: float) -> float:
        """How many times smaller a trial is when `effect` grows `ratio`-fold."""
        if self.proportions and effect > 0 and 0 < ratio < math.inf:
            return self.size(effect, power) / self.size(effect * ratio, power)
        return ratio**2


def whole(count: float) -> float:
    """Round subjects up, ignoring floating-point dust. NaN and infinity pass through."""
    return max(1, math.ceil(count - 1e-9)) if math.isfinite(count) else count
