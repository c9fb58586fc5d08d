"""Flags scans unlike the training set, from an even sample of their voxels."""

from collections.abc import Mapping

import numpy as np

from distmarker.markers.preparation.levels import log_level, robust_spread

SAMPLE = 2048
_LIMIT = 4.0
"""Robust SDs above the training scans' median distance."""
_LEVEL_LIMIT = 2.0
"""How many times beyond the training range a level may lie, where the marker depends on it."""


def sample_columns(voxels: int) -> np.ndarray:
    """The columns of a mask on which scans are compared, here and by ingest, in a fixed random order."""
    return np.random.default_rng(0).choice(voxels, min(voxels, SAMPLE), replace=False)


def sampled(voxels: int) -> np.ndarray:
    """The same columns, ascending."""
    return np.sort(sample_columns(voxels))


def _distance(deviation: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.log(np.mean(deviation**2 / variance, axis=1) + 1e-12)


def learn(shapes: np.ndarray, levels: np.ndarray) -> dict[str, np.ndarray]:
    """Describe the training scans (rows, sampled voxels), as `Recipe.comparable` gives them.

    Each is measured against the others, as a new scan would be. Those found atypical are left out of
    a second pass, so that a few bad training scans do not hide their like.
    """
    usual = np.ones(len(shapes), bool)
    for _ in range(2):
        kept = shapes[usual]
        count, mean, variance = len(kept), kept.mean(0), kept.var(0)
        floor = 0.1 * np.median(variance) + 1e-3 * variance.mean() + 1e-12
        squares = (kept - mean) ** 2
        others = np.maximum(count * variance - squares * count / (count - 1), 0) / (count - 1)
        distances = _distance((kept - mean) * count / (count - 1), others + floor)
        middle, spread = robust_spread(distances)
        limit = middle + max(_LIMIT * spread, np.log(2))
        usual[usual] = distances <= limit
    margin = np.log(_LEVEL_LIMIT) * np.array([-1, 1])
    level_range = np.quantile(log_level(levels), [0.025, 0.975]) + margin
    return {"mean": mean, "variance": variance + floor, "limit": np.array(limit), "level_range": level_range}


def unlikeness(
    learned: Mapping[str, np.ndarray], shapes: np.ndarray, levels: np.ndarray | None
) -> np.ndarray:
    """Each scan's distance as a multiple of the limit. Pass `levels` if the marker depends on them."""
    excess = _distance(shapes - learned["mean"], learned["variance"]) - learned["limit"]
    if levels is not None:
        low, high = learned["level_range"]
        excess = np.maximum.reduce([excess, low - log_level(levels), log_level(levels) - high])
    return np.exp(excess)
