"""Flags scans that are smoother or rougher than the training scans, which moves their scores."""

import numpy as np

from distmarker.markers.preparation.levels import robust_spread

_FEWEST = 5


def learn(roughness: np.ndarray | None) -> list[float] | None:
    """The low, middle and high log roughness of usual scans; None unless most training scans have one.

    Noise and motion make some scans much rougher than most, and nothing but processing makes one much
    smoother, so the range is lopsided. It always spans the bulk of training, as with two scanners.
    """
    if roughness is None or np.isfinite(roughness).sum() < max(_FEWEST, 0.8 * len(roughness)):
        return None
    logs = np.log(roughness[np.isfinite(roughness)])
    (middle, spread), (low, high) = robust_spread(logs), np.quantile(logs, [0.05, 0.95]).tolist()
    return [min(middle - 3 * spread, low - 0.15), middle, max(middle + 5 * spread, high + 0.4)]


def unlikeness(usual: list[float] | None, roughness: np.ndarray | None) -> np.ndarray | float:
    """Each scan's distance from the middle as a multiple of the limit on its side; 0 where unknown."""
    if usual is None or roughness is None:
        return 0.0
    low, middle, high = usual
    offset = np.log(roughness) - middle
    return np.nan_to_num(np.maximum(offset / (low - middle), offset / (high - middle)))
