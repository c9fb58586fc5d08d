"""Comparisons within sites. Sites differ in scanner and in whom they recruit, so only those show disease."""

import numpy as np
import pandas as pd

LEAST_SUBJECTS = 5
"""That a site needs to be harmonised. With fewer, its effect is mostly those people's own."""
LEAST_REFERENCE = 20
"""Scans, from which a site that training never saw is learned."""


def learnable(sites: np.ndarray, subjects: np.ndarray, least_scans: int = 0) -> np.ndarray:
    """Which rows are from a named site that has enough of them to be harmonised."""
    by_site = pd.Series(subjects).groupby(sites)
    enough = (by_site.transform("nunique") >= LEAST_SUBJECTS) & (by_site.transform("size") >= least_scans)
    return enough.to_numpy() & (sites != "")


def numbered(sites: np.ndarray | None, count: int) -> np.ndarray:
    """A number from 0 for each of `count` rows' sites. Without sites, all rows share one."""
    return np.zeros(count, int) if sites is None else np.unique(sites, return_inverse=True)[1]


def indicators(sites: np.ndarray) -> np.ndarray:
    """A column of 0 and 1 for each numbered site (rows, sites)."""
    return (sites[:, None] == np.arange(sites.max() + 1)).astype(float)


def centred(values: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Each value less the mean of its numbered site."""
    return values - (np.bincount(sites, values) / np.maximum(np.bincount(sites), 1))[sites]


def rank_test(values: np.ndarray, y: np.ndarray, sites: np.ndarray) -> float:
    """How far the ranks of independent rows follow `y` within numbered sites, in standard errors.

    For two groups this is van Elteren's test, and with one site it is Wilcoxon's.
    """
    sizes = np.bincount(sites)
    ranks = pd.Series(values).groupby(sites).rank().to_numpy() / (sizes[sites] + 1)
    ranks, y = centred(ranks, sites), centred(y, sites)
    variance = np.sum(np.bincount(sites, ranks**2) * np.bincount(sites, y**2) / np.maximum(sizes - 1, 1))
    return float(ranks @ y / np.sqrt(variance)) if variance > 1e-20 else 0.0
