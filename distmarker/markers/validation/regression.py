"""How well out-of-fold scores predict a numeric target, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from distmarker.markers.validation.metrics import Estimate


@dataclass(frozen=True)
class Explained(Estimate):
    """A cross-validated R²."""

    @staticmethod
    def inflation(value: float) -> float:
        """As for the AUC, it matters most near chance."""
        return float(1 + (1 - np.clip(value, 0, 1)) ** 2)

    def interval(self, subjects: int) -> tuple[float, float]:
        """The 95% interval, formed on the logarithm of the share that is left unexplained."""
        left = 1 - self.value
        reach = np.exp(self.margin / left) if left > 0 else 1
        return float(1 - left * reach), float(1 - left / reach)


def r2(scores: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int | None) -> Explained:
    """One less the squared error of scores (repeats, rows) over the target's variance.

    A seed also resamples the groups, alike for every method given that seed.
    """
    squared, centred = np.mean((scores - y) ** 2, axis=0), y - y.mean()

    def explained(weights: np.ndarray) -> np.ndarray:
        spread = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum(1)
        return 1 - weights @ squared / np.where(spread > 1e-9 * centred @ centred, spread, np.nan)

    return Explained.of(explained, groups, seed)


def summary(scores: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The errors and the calibration of scores (repeats, rows), in the target's units."""
    flat, targets = scores.ravel(), np.tile(y, len(scores))
    intercept, slope = np.linalg.lstsq(np.column_stack([np.ones(len(flat)), flat]), targets)[0]
    return {
        "rmse": float(np.sqrt(np.mean((flat - targets) ** 2))),
        "mae": float(np.mean(np.abs(flat - targets))),
        "calibration_slope": float(slope),
        "calibration_intercept": float(intercept),
    }


def reliability(scores: np.ndarray, y: np.ndarray, bins: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the mean target, in equal bins of the score."""
    flat, targets = scores.ravel(), np.tile(y, len(scores))
    parts = np.array_split(np.argsort(flat), bins)
    return np.array([flat[part].mean() for part in parts]), np.array([targets[part].mean() for part in parts])
