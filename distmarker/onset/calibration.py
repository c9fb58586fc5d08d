"""How much wider than the posterior's own the intervals must be, judged on the training rows."""

import numpy as np

from distmarker.onset.fit import climb, forget
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import deal

_FOLDS = 4
_SUBJECTS_PER_PARAMETER = 5


def calibration(posterior: Posterior) -> float:
    """The factor on the predictive SD that gives standardised errors of new subjects a variance of 1."""
    sample, fitted = posterior.sample, posterior.expression
    units, size = sample.units, fitted.size
    if units >= _SUBJECTS_PER_PARAMETER * size or units < 2 * _FOLDS:
        errors, variances = posterior.left_out()
        # Left-out errors flatter parameters fitted to the same rows, by Akaike's (n + k) / (n − k).
        optimism = (units + size) / max(units - size, 1)
        return float(np.sqrt(optimism * np.mean(errors**2 / variances)))
    # So many parameters can learn the rows by heart, and only fitting them afresh shows it.
    fold_of, squares = deal(sample.groups, _FOLDS, np.random.default_rng(0)), np.empty(len(sample))
    for held in fold_of == np.arange(_FOLDS)[:, None]:
        rest, x = sample.take(~held), sample.x[held]
        afresh = Posterior(climb(forget(fitted, units), rest)[0], rest)
        squares[held] = (sample.y[held] - afresh.mean(x)) ** 2 / afresh.variance(x)
    return float(np.sqrt(max(squares.mean(), 1)))
