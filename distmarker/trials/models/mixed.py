"""REML for a line with random intercepts and slopes, from each subject's 2×2 sums.

With V = σ²(I + XΓX′), every term of the likelihood follows from X′X, X′y and y′y, so a fit costs the
same however many visits there are. Each subject's influence comes with it, and stands in for refitting
the model in every bootstrap sample.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from distmarker.trials.models.edland import Components

_BASIS = np.array([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
_LOWER = np.tril_indices(2)


class Lines(NamedTuple):
    """Per subject, with X = [1, years]: X′X (n, 2, 2), X′y (n, 2) and y′y (n,)."""

    gram: np.ndarray
    moment: np.ndarray
    square: np.ndarray

    @classmethod
    def of(cls, subject: np.ndarray, years: np.ndarray, values: np.ndarray) -> Self:
        """Sum visits by `subject`, numbered from 0."""
        centred = values - values.mean()
        terms = [np.ones_like(years), years, years, years**2, centred, years * centred, centred**2]
        sums = np.column_stack([np.bincount(subject, term) for term in terms])
        return cls(sums[:, :4].reshape(-1, 2, 2), sums[:, 4:6], sums[:, 6])

    def take(self, rows: np.ndarray) -> "Lines":
        """Some of the subjects."""
        return Lines(*(part[rows] for part in self))


@dataclass(frozen=True)
class MixedFit:
    """The mean slope per year, the variances, and each subject's influence on them."""

    slope: float
    components: Components
    slope_influence: np.ndarray
    """(n,)."""
    variance_influence: np.ndarray
    """(n, 2): on the slope variance and on the residual variance."""
    per_jump: float
    """How much the slope rises if every visit after the one at time 0 reads one unit more."""


class _Profile:
    """The GLS fit at one Γ. Products with V⁻¹ are kept multiplied by σ²."""

    def __init__(self, lines: Lines, lower: np.ndarray) -> None:
        self.factor = np.zeros((2, 2))
        self.factor[_LOWER] = lower
        self.gamma = self.factor @ self.factor.T
        (a, b), (c, d) = (np.eye(2) + lines.gram @ self.gamma).transpose(1, 2, 0)
        self.determinant = a * d - b * c
        self.inverse = inverse = (np.array([[d, -b], [-c, a]]) / self.determinant).transpose(2, 0, 1)
        self.precision = inverse @ lines.gram
        self.covariance = np.linalg.inv(self.precision.sum(0))
        self.beta = self.covariance @ np.einsum("nij,nj->i", inverse, lines.moment)
        left = lines.moment - lines.gram @ self.beta
        self.residual = np.einsum("nij,nj->ni", inverse, left)
        shrunk = np.einsum("ni,ni->n", left @ self.gamma, self.residual)
        self.square = lines.square - (lines.moment + left) @ self.beta - shrunk
        self.freedom = lines.gram[:, 0, 0].sum() - 2
        # Visits that lie exactly on their lines would otherwise drive the logarithm to minus infinity.
        self.sigma2 = max(self.square.sum(), 1e-10 * lines.square.sum(), 1e-300) / self.freedom

    def deviance(self) -> tuple[float, np.ndarray]:
        """Minus twice the restricted log likelihood per subject, and its gradient in Γ's factor."""
        value = self.freedom * np.log(self.sigma2) + np.log(self.determinant).sum()
        value -= np.linalg.slogdet(self.covariance)[1]
        by_gamma = (self.precision - self.precision @ self.covariance @ self.precision).sum(0)
        by_gamma -= self.residual.T @ self.residual / self.sigma2
        return value / len(self.square), (2 * by_gamma @ self.factor)[_LOWER] / len(self.square)


def fit_mixed(lines: Lines) -> MixedFit:
    """Fit the model. Some subjects must have been seen at three or more times."""
    visits = lines.gram[:, 0, 0]
    start = np.array([1.0, 0.0, np.sqrt(visits.sum() / lines.gram[:, 1, 1].sum())])
    best = minimize(lambda x: _Profile(lines, x).deviance(), start, jac=True, options={"gtol": 1e-7})
    at = _Profile(lines, best.x)

    # Scores and expected information in (Γ₀₀, Γ₀₁, Γ₁₁, log σ²), both doubled.
    turned = np.einsum("nij,ajk->naik", at.precision, _BASIS)
    traces = np.einsum("naii->na", turned)
    squares = np.einsum("ni,aij,nj->na", at.residual, _BASIS, at.residual)
    scores = np.column_stack([squares / at.sigma2 - traces, at.square / at.sigma2 - visits])
    information = np.empty((4, 4))
    information[:3, :3] = np.einsum("naij,nbji->ab", turned, turned)
    information[3] = information[:, 3] = np.append(traces.sum(0), visits.sum())
    gradients = at.sigma2 * np.array([[0, 0, 1, at.gamma[1, 1]], [0, 0, 0, 1]])
    scale = np.sqrt(np.diag(information))
    inverse = np.linalg.pinv(information / np.outer(scale, scale), hermitian=True) / np.outer(scale, scale)
    influence = (scores - scores.mean(0)) @ inverse @ gradients.T

    variances = at.sigma2 * np.append(at.gamma[_LOWER], 1)
    jumped = np.einsum("nij,nj->i", at.inverse, lines.gram[:, 0] - [1, 0])
    return MixedFit(
        float(at.beta[1]),
        Components(*variances),
        at.residual @ at.covariance[1],
        influence,
        float(at.covariance[1] @ jumped),
    )
