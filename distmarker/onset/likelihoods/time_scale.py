"""The transform of time on which onset is taken to be normal around the function."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import boxcox

_LOGARITHM = 0.05
"""The share of plain logarithm. Without it, a power would put some onsets at time zero, or at infinity."""
_LOG_TIMES = np.linspace(-20, 20, 20_001)


@dataclass(frozen=True)
class TimeScale:
    """Box and Cox's transform of time / `reference`, with one power before that time and one after.

    A power of 0 is the logarithm, ½ the square root, and 1 time itself.
    """

    reference: float
    early: float = 0.3
    late: float = 0.3

    @classmethod
    def around(cls, times: np.ndarray, event: np.ndarray) -> Self:
        """The scale to start from. Its powers make a constant hazard very nearly normal."""
        return cls(float(np.median(times[event] if event.any() else times)))

    def _powers(self, times: np.ndarray | float) -> np.ndarray:
        return np.where(times < self.reference, self.early, self.late)

    def transform(self, times: np.ndarray | float) -> np.ndarray:
        """Positive times on this scale, which runs over all numbers."""
        ratio = times / self.reference
        return boxcox(ratio, self._powers(times)) + _LOGARITHM * np.log(ratio)

    def log_slope(self, times: np.ndarray) -> np.ndarray:
        """The log of the transform's derivative, which turns a density on this scale into one in time."""
        return np.log(((times / self.reference) ** self._powers(times) + _LOGARITHM) / times)

    def times(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `transform`, to six digits, and within a factor of e²⁰ of the reference."""
        table = self.transform(self.reference * np.exp(_LOG_TIMES))
        return self.reference * np.exp(np.interp(values, table, _LOG_TIMES))
