"""The regression from a marker's raw outputs to a score: logistic for two groups, linear for a number."""

import numpy as np

_PENALTY = 1e-3
"""Only keeps collinear features solvable."""


def logistic(logits: np.ndarray) -> np.ndarray:
    """The logistic function. Importing SciPy's would add a tenth to the time of `score`."""
    return np.exp(-np.logaddexp(0, -logits))


def balanced(y: np.ndarray) -> np.ndarray:
    """Weights of mean 1 under which controls (1) and cases (0) count equally."""
    return 0.5 / np.where(y == 1, y.mean(), 1 - y.mean())


def row_weights(y: np.ndarray, numeric: bool) -> np.ndarray:
    """`balanced` for two groups, and ones for a numeric target."""
    return np.ones(len(y)) if numeric else balanced(y)


def losses(fitted: np.ndarray, y: np.ndarray, numeric: bool = False) -> np.ndarray:
    """Each row's loss: half its squared error, or the balanced cross-entropy of its logit."""
    return (fitted - y) ** 2 / 2 if numeric else balanced(y) * (np.logaddexp(0, fitted) - y * fitted)


def _newton(x: np.ndarray, offset: np.ndarray, y: np.ndarray, numeric: bool) -> np.ndarray:
    """The slopes of x beside a fixed `offset`. Platt's softened targets keep them finite."""
    penalty, slopes = _PENALTY * np.eye(x.shape[1]), np.zeros(x.shape[1])
    if numeric:
        return np.linalg.solve(x.T @ x + penalty, x.T @ (y - offset))
    weight, soft = balanced(y), 1 / (len(y) / 2 + 2)
    target = np.where(y == 1, 1 - soft, soft)
    for _ in range(100):
        p = logistic(offset + x @ slopes)
        curvature = (x.T * (weight * p * (1 - p))) @ x + penalty
        step = np.linalg.solve(curvature, x.T @ (weight * (target - p)) - _PENALTY * slopes)
        slopes += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-12:
            break
    return slopes


def regress(features: np.ndarray, y: np.ndarray, least: np.ndarray, numeric: bool = False) -> np.ndarray:
    """The intercept, then the slopes of features (rows, k). Both groups weigh the same.

    No slope falls below `least`, which is per SD of its feature.
    """
    mean, sd = features.mean(0), features.std(0)
    sd = np.where(sd > 1e-12, sd, 1)
    x = np.column_stack([np.ones(len(y)), (features - mean) / sd])
    floor = np.concatenate([[-np.inf], least])
    at_floor = np.zeros(len(floor), bool)
    while True:
        fit = np.where(at_floor, floor, 0.0)
        fit[~at_floor] = _newton(x[:, ~at_floor], x @ fit, y, numeric)
        if (fit >= floor).all():
            return np.concatenate([[fit[0] - fit[1:] @ (mean / sd)], fit[1:] / sd])
        at_floor[np.argmin(fit - floor)] = True


def apply(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The logits, or the predictions, from features (rows, k)."""
    return coefficients[0] + features @ coefficients[1:]


def scores(fitted: np.ndarray, units: tuple[float, float] | None) -> np.ndarray:
    """Logits as chances, or standardised predictions in the `units` (mean, SD) of a numeric target."""
    return units[0] + units[1] * fitted if units else logistic(fitted)


def calibrate(features: np.ndarray, y: np.ndarray, numeric: bool = False) -> np.ndarray:
    """Fit the link to out-of-fold outputs. It rises strictly with the first, and never falls with the others.

    So a marker that finds nothing still ranks subjects, with scores close to ½ or to the target's mean.
    """
    least = np.zeros(features.shape[1])
    least[0] = 0.01 if numeric else 0.05
    return regress(features, y, least, numeric)


def uncalibrated(levels: np.ndarray, y: np.ndarray, numeric: bool = False) -> np.ndarray:
    """The link for a least-squares fit in sample, whose training outputs say nothing of new subjects.

    The score has slope 1 where that fit gives the middle of `y`. The levels (rows, k) add their own part.
    """
    own = regress(levels, y, np.zeros(levels.shape[1]), numeric)
    return np.concatenate([[own[0], 1] if numeric else [own[0] - 2, 4], own[1:]])
