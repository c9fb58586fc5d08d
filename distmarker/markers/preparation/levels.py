"""A scan's overall level: divided out of its voxels, and kept as a feature only if it is a signal.

Raw counts vary by orders of magnitude for no biological reason, while in an amyloid SUVR map the
level is the disease. The training subjects decide which holds, within their sites: scanners differ in gain.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from distmarker.markers.preparation.covariates import least_squares
from distmarker.markers.split import Split

SIGNIFICANCE = 0.005
_BOUND = 4.0
_PIECE = 2**17


def absolute_sum(values: np.ndarray) -> float:
    """The sum of a vector's absolute values, taken in pieces that stay in the cache."""
    total = 0.0
    with np.errstate(over="ignore"):
        for start in range(0, len(values), _PIECE):
            piece = np.abs(values[start : start + _PIECE])
            quick = float(piece.sum())
            total += quick if quick < np.inf else float(piece.sum(dtype=float))
    return total


def measure(scans: np.ndarray, reference: np.ndarray | tuple[()] = ()) -> np.ndarray:
    """Each scan's mean absolute value, over the columns in `reference` if it has any."""
    chosen = scans[:, reference] if len(reference) else scans
    return np.array([absolute_sum(scan) / len(scan) for scan in chosen], float)


def robust_spread(values: np.ndarray) -> tuple[float, float]:
    """The median, and an SD from the median absolute deviation."""
    middle = np.median(values)
    return float(middle), float(1.4826 * np.median(np.abs(values - middle)) or values.std() or 1)


def log_level(levels: np.ndarray) -> np.ndarray:
    """The logarithm, finite even for an empty scan."""
    return np.log(np.maximum(levels, 1e-30))


@dataclass(frozen=True)
class LevelFeature:
    """The log level, adjusted for the covariates and softly bounded, and rising with the target."""

    centre: float
    spread: float
    slopes: list[float]
    sign: float
    floor: float = 0.0
    """Added before the logarithm, so that an empty map is no outlier."""

    @classmethod
    def _fit(cls, levels: np.ndarray, split: Split, floor: float) -> tuple[Self, float] | None:
        """The training rows' feature, and the z of its test within sites; None if the level does not vary."""
        logs, design = log_level(levels + floor), split.design[split.training]
        if np.ptp(logs) < 1e-4:  # Scans scaled beforehand differ only by rounding.
            return None
        centre, spread = robust_spread(logs)
        bounded = np.clip((logs - centre) / spread, -_BOUND, _BOUND)
        slopes = least_squares(design) @ bounded
        # Unbounded, or all the scans of a site with an unusual gain would tie.
        if not (z := split.rank_test(logs / spread - design @ slopes)):
            return None
        return cls(centre, spread, slopes.tolist(), float(np.sign(z)), floor), z

    @classmethod
    def learn(cls, levels: np.ndarray, split: Split) -> Self | None:
        """The feature of scans' levels, or None unless the test finds a signal in it."""
        fitted = cls._fit(levels, split, 0.0)
        return fitted[0] if fitted and 2 * NormalDist().cdf(-abs(fitted[1])) < SIGNIFICANCE else None

    @classmethod
    def of_volume(cls, levels: np.ndarray, split: Split) -> Self | None:
        """The feature of sparse maps' volumes. It needs no test, since a volume has no arbitrary gain."""
        floor = float(np.median(levels[levels > 0])) / 100 if levels.any() else 0.0
        fitted = cls._fit(levels, split, floor)
        return fitted[0] if fitted else None

    def __call__(self, levels: np.ndarray, design: np.ndarray) -> np.ndarray:
        """The feature of each scan."""
        adjusted = (log_level(levels + self.floor) - self.centre) / self.spread - design @ np.array(
            self.slopes
        )
        return self.sign * _BOUND * np.tanh(adjusted / _BOUND)
