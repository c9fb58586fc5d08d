"""Feature selection: an elastic net, and tests that win back what a linear model cannot see."""

import numpy as np
from scipy.special import chdtri, ndtri

from distmarker.onset.kernels.periods import MOST_CYCLES, strongest_frequency
from distmarker.onset.sample import Sample, deal
from distmarker.onset.waves import waves

_PENALTIES = np.geomspace(3, 0.003, 25)
_FALSE_ALARMS = 0.1
"""How many useless features each test lets through, on average."""


def _curved(bases: list[np.ndarray], signal: np.ndarray) -> np.ndarray:
    """Which features' bases explain more of the signal than chance would."""
    explained = np.array([np.square(signal @ basis).sum() for basis in bases])
    return explained > signal.var() * chdtri([basis.shape[1] for basis in bases], _FALSE_ALARMS / len(bases))


def _periodic(x: np.ndarray, errors: np.ndarray) -> np.ndarray:
    powers = np.array([(strongest_frequency(column, errors) or (0.0,))[0] for column in x.T])
    return powers > len(x) * errors.var() * np.log(2 * MOST_CYCLES * x.shape[1] / _FALSE_ALARMS)


def _interacting(x: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Which features, times another, follow the errors."""
    weighted = x * errors[:, None]
    limit = ndtri(_FALSE_ALARMS / x.shape[1] ** 2 / 2) ** 2
    return ((weighted.T @ x) ** 2 > limit * ((weighted**2).T @ x**2)).any(0)


def _net_errors(train: Sample, test: Sample, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (features, penalties), and the errors on the test rows (rows, penalties)."""
    from sklearn.linear_model import enet_path  # Predicting, and fitting a candidate, need not load it.

    centre, level = train.x.mean(0), train.y.mean()
    x = np.asfortranarray(train.x - centre)
    # Mostly ridge, because regional volumes are correlated and a lasso keeps one of each cluster.
    options = {"l1_ratio": 0.3, "tol": 1e-3, "max_iter": 5000, "precompute": False, "check_input": False}
    slopes = enet_path(x, train.y - level, alphas=penalties, **options)[1]
    return slopes, (test.y - level)[:, None] - (test.x - centre) @ slopes


def select(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """Which features to keep, (features,) of bool. None of them may be constant."""
    x, fold_of = sample.x, deal(sample.groups, min(5, sample.units), rng)
    # ElasticNetCV would do this, but it swaps the process's warning filters, which threads share.
    folds = fold_of == np.unique(fold_of)[:, None]
    losses = sum(
        (_net_errors(sample.take(~held), sample.take(held), _PENALTIES)[1] ** 2).mean(0) for held in folds
    )
    slopes, errors = _net_errors(sample, sample, _PENALTIES[[np.argmin(losses)]])
    kept, errors = slopes[:, 0] != 0, errors[:, 0]
    bases, curved = [waves(column) for column in x.T], np.zeros(x.shape[1], bool)
    for _ in range(3):  # A strong curve hides weaker ones until it is taken out.
        # A feature that only scales another's effect shows in the size of the errors.
        found = _curved(bases, errors) | _curved(bases, np.abs(errors)) | _periodic(x, errors)
        found = (found | _interacting(x, errors)) & ~curved
        if not found.any():
            break
        curved |= found
        for feature in np.flatnonzero(found):
            errors = errors - bases[feature] @ (errors @ bases[feature])
    return kept | curved
