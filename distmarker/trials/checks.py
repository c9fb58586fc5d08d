"""Descriptive checks: of a marker, and of the subjects who were left out."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtri

from distmarker.trials.bootstrap import TAIL

_SMALLEST_GROUP = 5
"""Results are made to be passed on, and the mean of fewer subjects says too much about each."""


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r; NaN where either array is constant."""
    if len(first) < 2 or not np.ptp(first) or not np.ptp(second):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def marker_checks(marker: np.ndarray, change: np.ndarray) -> dict[str, float]:
    """The paper's checks: correlation with change (NaN where unknown), and coefficient of variation."""
    known = np.array([marker, change])[:, ~np.isnan(change)]
    pearson, pairs = correlation(*known), known.shape[1]
    margin = -ndtri(TAIL) / math.sqrt(pairs - 3) if pairs > 3 else math.nan
    centre = np.arctanh(np.clip(pearson, -1 + 1e-12, 1 - 1e-12))
    # SD over mean says nothing of a marker that takes both signs, such as a z-score.
    one_sign = marker.any() and (marker.min() >= 0 or marker.max() <= 0)
    return {
        "correlation": pearson,
        "correlation_low": float(np.tanh(centre - margin)),
        "correlation_high": float(np.tanh(centre + margin)),
        "rank_correlation": correlation(*(pd.Series(values).rank().to_numpy() for values in known)),
        "cv": float(marker.std(ddof=1) / abs(marker.mean())) if one_sign else math.nan,
    }


def contrast(left_out: np.ndarray, kept: np.ndarray) -> dict[str, float] | None:
    """Two groups' means, SDs and standardised difference; None where either is too small."""
    left_out, kept = left_out[~np.isnan(left_out)], kept[~np.isnan(kept)]
    if min(len(left_out), len(kept)) < _SMALLEST_GROUP:
        return None
    pooled = math.sqrt((left_out.var(ddof=1) + kept.var(ddof=1)) / 2)
    return {
        "subjects": len(left_out),
        "mean": float(left_out.mean()),
        "sd": float(left_out.std(ddof=1)),
        "kept_mean": float(kept.mean()),
        "kept_sd": float(kept.std(ddof=1)),
        "difference_in_sd": float(left_out.mean() - kept.mean()) / pooled if pooled else math.nan,
    }
