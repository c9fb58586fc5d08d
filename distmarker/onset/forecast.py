"""What a model says of each row, in the target's own terms: a value, an interval and risks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from distmarker.onset.likelihoods.likelihood import to_normal
from distmarker.onset.likelihoods.time_scale import TimeScale

Z95 = 1.959963984540054
Bounds = tuple[float, float]
UNBOUNDED = (-np.inf, np.inf)
_PILED_SHARE, _PILED_ROWS = 0.05, 5


def learn_bounds(y: np.ndarray) -> Bounds:
    """A target's range: an end at which values pile up, as at an MMSE of 30; else 0 if none is negative."""

    def piled(end: float) -> bool:
        return int((y == end).sum()) >= max(_PILED_ROWS, _PILED_SHARE * len(y))

    low, high = float(y.min()), float(y.max())
    return low if piled(low) else 0.0 if low >= 0 else -np.inf, high if piled(high) else np.inf


def risk_name(horizon: float) -> str:
    """The column of the risk by a horizon."""
    return f"risk_{horizon:.12g}"


@dataclass(frozen=True)
class Forecast:
    """A normal distribution for each row, unless it has `skew`: of the target, or of its `time` scale."""

    mean: np.ndarray
    sd: np.ndarray
    time: TimeScale | None = None
    bounds: Bounds = UNBOUNDED
    follow_up: float = np.inf
    """The longest time that was observed. Past it, a forecast rests on the shape of the transform alone."""
    skew: float = 0.0

    @classmethod
    def weighted(cls, parts: Sequence[Self], weights: Sequence[float]) -> Self:
        """The weighted mean of forecasts on one scale, with the weighted mean of their variances."""
        mean = np.dot(weights, [part.mean for part in parts])
        sd = np.sqrt(np.dot(weights, [part.sd**2 for part in parts]))
        return replace(parts[0], mean=mean, sd=sd, skew=float(np.dot(weights, [part.skew for part in parts])))

    def _value(self, sds: float) -> np.ndarray:
        value = self.mean + to_normal(sds, -self.skew) * self.sd
        return self.time.times(value) if self.time else np.clip(value, *self.bounds)

    @property
    def median(self) -> np.ndarray:
        """The prediction. Without a transform or a bound, it is the mean too."""
        return self._value(0)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the 95% interval."""
        return self._value(-Z95), self._value(Z95)

    def risk(self, horizon: float) -> np.ndarray:
        """The chance of onset by a time."""
        assert self.time
        return ndtr(to_normal((self.time.transform(horizon) - self.mean) / self.sd, self.skew))

    def columns(self, horizons: Sequence[float] = ()) -> dict[str, np.ndarray]:
        """The forecast as the columns of a table."""
        median, (low, high) = self.median, self.interval
        if not self.time:
            return {"prediction": median, "sd": self.sd, "low": low, "high": high}
        return {
            "prediction": median,
            "low": low,
            "high": high,
            **{risk_name(horizon): self.risk(horizon) for horizon in horizons},
            "extrapolated": median > self.follow_up,
            **{f"extrapolated_{h:.12g}": np.full(len(median), h > self.follow_up) for h in horizons},
        }
