"""The strictly increasing link from a marker's raw output, and any levels, to a score in (0, 1)."""

import numpy as np
from scipy.special import expit

_LEAST_SLOPE = 0.05
"""In logits per SD. A marker that finds nothing still ranks subjects, with scores close to ½."""


def balanced(y: np.ndarray) -> np.ndarray:
    """Weights of mean 1 under which controls (1) and cases (0) count equally."""
    return 0.5 / np.where(y == 1, y.mean(), 1 - y.mean())


def cross_entropy(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's balanced loss, from its logit of being a control."""
    return balanced(y) * (np.logaddexp(0, logits) - y * logits)


def regress(features: np.ndarray, y: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Balanced logistic regression: the intercept, then the slopes of features (rows, k).

    No slope falls below `least`, in logits per SD. Platt's softened targets keep the slopes finite
    when the groups are separable.
    """
    mean, sd = features.mean(0), features.std(0)
    sd = np.where(sd > 1e-12, sd, 1)
    x = np.column_stack([np.ones(len(y)), (features - mean) / sd])
    weight, soft = balanced(y), 1 / (len(y) / 2 + 2)
    target = np.where(y == 1, 1 - soft, soft)
    floor = np.concatenate([[-np.inf], least])
    held = np.zeros(len(floor), bool)
    while True:
        fit, free = np.where(held, floor, 0.0), x[:, ~held]
        for _ in range(100):
            p = expit(x @ fit)
            curvature = (free.T * (weight * p * (1 - p))) @ free + 1e-3 * np.eye(free.shape[1])
            step = np.linalg.solve(curvature, free.T @ (weight * (target - p)) - 1e-3 * fit[~held])
            fit[~held] += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-12:
                break
        if (fit >= floor).all():
            return np.concatenate([[fit[0] - fit[1:] @ (mean / sd)], fit[1:] / sd])
        held[np.argmin(fit - floor)] = True


def apply(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The logits of features (rows, k)."""
    return coefficients[0] + features @ coefficients[1:]


def calibrate(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit the link to out-of-fold marker outputs (the first column) and level features (the others)."""
    return regress(features, y, np.array([_LEAST_SLOPE] + [0.0] * (features.shape[1] - 1)))


def uncalibrated(levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The link for a ridge fitted in sample, whose training outputs say nothing of new subjects.

    It has slope 1 where the ridge gives ½. The levels (rows, k) add their own log odds.
    """
    own = regress(levels, y, np.zeros(levels.shape[1]))
    return np.concatenate([[own[0] - 2, 4], own[1:]])
