"""What a trial would gain by adjusting for a marker, in place of excluding anyone by it."""

import numpy as np
from scipy.special import fdtrc

from distmarker.trials.measures.measure import MeanDecline
from distmarker.trials.models.unstructured import with_intercept

_MOST_EXPLAINED = 0.95


def _residual(columns: np.ndarray, decline: np.ndarray) -> tuple[float, int]:
    """The sum of squares that least squares leaves, and its degrees of freedom."""
    predictors = with_intercept(columns)
    coefficients, _, rank, _ = np.linalg.lstsq(predictors, decline, rcond=1e-9)
    return float(np.sum((decline - predictors @ coefficients) ** 2)), len(decline) - int(rank)


def adjustment(measure: MeanDecline, inside: np.ndarray, markers: np.ndarray, sd: float) -> dict[str, float]:
    """The share of a subgroup's variance, `sd` squared, that `markers` (n, c) explain, and its p-value.

    That share is Schuler et al.'s ρ². It is corrected for the coefficients fitted, so noise explains nothing.
    """
    rows = inside & ~np.isnan(measure.decline)
    if rows.sum() < markers.shape[1] + len(measure.covariates) + 3 or not sd > 0:
        return {"explained": 0.0, "explained_p": 1.0}
    already = np.column_stack([np.zeros(len(rows)), *measure.covariates])
    before, freedom_before = _residual(already[rows], measure.decline[rows])
    after, freedom = _residual(np.column_stack([already, markers])[rows], measure.decline[rows])
    if freedom == freedom_before or after <= 0:
        return {"explained": 0.0, "explained_p": 1.0}
    # Subjects' own slopes vary more than the trial's would. The larger variance gives the smaller share.
    share = (before / freedom_before - after / freedom) / max(sd**2, before / freedom_before)
    statistic = max(before - after, 0) / (freedom_before - freedom) / (after / freedom)
    return {
        "explained": float(np.clip(share, 0, _MOST_EXPLAINED)),
        "explained_p": float(fdtrc(freedom_before - freedom, freedom, statistic)),
    }
