"""How much wider than the posterior's own the intervals must be, judged on the training rows."""

import numpy as np

from distmarker.onset.fit import climb, forget
from distmarker.onset.likelihoods.likelihood import Calibration
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import deal

_FOLDS = 4
_SUBJECTS_PER_PARAMETER = 5


def calibration(posterior: Posterior) -> Calibration:
    """The calibration that suits the errors of new subjects."""
    sample, fitted = posterior.sample, posterior.expression
    units, size = sample.units, fitted.size
    if units >= _SUBJECTS_PER_PARAMETER * size or units < 2 * _FOLDS:
        # Left-out errors flatter parameters fitted to the same rows, by Akaike's (n + k) / (n − k).
        return sample.likelihood().calibrate(*posterior.left_out(), (units + size) / max(units - size, 1))
    # So many parameters can learn the rows by heart, and only fitting them afresh shows it.
    fold_of, found = deal(sample.groups, _FOLDS, np.random.default_rng(0)), np.empty((2, len(sample)))
    for held in fold_of == np.arange(_FOLDS)[:, None]:
        rest, x = sample.take(~held), sample.x[held]
        afresh = Posterior(climb(forget(fitted, units), rest)[0], rest)
        found[:, held] = sample.y[held] - afresh.mean(x), afresh.variance(x)
    suited = sample.likelihood().calibrate(found[0], found[1])
    return suited._replace(factor=max(suited.factor, 1.0))
