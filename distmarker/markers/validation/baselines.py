"""Baselines that see no scan: a regression on columns of the table, such as age and sex."""

import numpy as np

from distmarker.markers import link
from distmarker.markers.preparation.covariates import Covariates
from distmarker.markers.split import Split


def baseline_scores(covariates: Covariates, split: Split) -> np.ndarray:
    """Scores of the split's rows. A missing number is the training mean; an unseen category adds nothing."""
    columns = []
    for every in covariates.values():
        values = every[split.rows]
        seen = values[split.training]
        if values.dtype == object:
            columns += [(values == category) - np.mean(seen == category) for category in sorted(set(seen))]
        else:
            known = seen[np.isfinite(seen)]
            columns.append(np.nan_to_num(values - known.mean()) if len(known) else np.zeros(len(values)))
    features = np.column_stack(columns)
    fit = link.regress(features[split.training], split.y, np.full(len(columns), -np.inf), split.numeric)
    return link.scores(link.apply(fit, features), split.units)
