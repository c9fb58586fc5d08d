"""Trials that measure an amount at several visits, lose subjects between them, and fit a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from distmarker.settings.trials import Trial
from distmarker.trials.models.edland import Components
from distmarker.trials.power import whole
from distmarker.trials.simulation import TRIALS

_EM_STEPS = 4


@dataclass(frozen=True)
class Model:
    """At J visits, y = X(β + b) + ε. Each arm has its own β, and the trial tests its last entry."""

    predictors: np.ndarray
    """X, (J, q)."""
    random: np.ndarray
    """The covariance of a subject's b, (q, q)."""
    residual: float
    """The variance of ε."""
    shares: np.ndarray
    """(J + 1,): the share seen at none of the visits, at the first alone, and so on."""

    @classmethod
    def unstructured(cls, covariance: Sequence[Sequence[float]], shares: Sequence[float]) -> Self:
        """A mean for each visit."""
        return cls(np.eye(len(covariance)), np.array(covariance), 0.0, np.array(shares))

    @classmethod
    def lines(cls, variances: Components, years: Sequence[float], last_visit: Sequence[float]) -> Self:
        """An intercept and a slope, with baseline as the first visit."""
        intercept, covariance, slope, residual = variances
        random = np.array([[intercept, covariance], [covariance, slope]])
        return cls(np.column_stack([np.ones(len(years)), years]), random, residual, np.append(0, last_visit))


def _draw_arm(model: Model, subjects: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """For each trial and last visit: the count, and the sums and sums of products of centred outcomes."""
    visits = len(model.predictors)
    root = np.linalg.cholesky(
        model.predictors @ model.random @ model.predictors.T + model.residual * np.eye(visits)
    )
    shares = np.maximum(model.shares, 0)
    counts = random.multinomial(subjects, shares / shares.sum(), TRIALS)[:, 1:]
    mean = random.normal(size=(*counts.shape, visits)) * (counts > 0)[..., None] @ root.T
    # Bartlett's decomposition of the Wishart scatter about that mean.
    freedom = counts[..., None] - 1 - np.arange(visits)
    factor = np.tril(random.normal(size=(*counts.shape, visits, visits)), -1)
    factor += np.eye(visits) * np.sqrt(random.chisquare(np.maximum(freedom, 1)))[..., None]
    factor = root @ (factor * (freedom > 0)[..., None, :])
    products = factor @ factor.mT + mean[..., :, None] * mean[..., None, :]
    return counts[..., None, None], np.sqrt(counts)[..., None, None] * mean[..., None], products


def simulated_power(
    model: Model, difference: float, trial: Trial, size: int, random: np.random.Generator
) -> float:
    """The share of trials that show the arms' `difference`, with the covariance estimated in each by EM."""
    arms = [_draw_arm(model, int(subjects), random) for subjects in (size, whole(size * trial.allocation))]
    counts, sums, products = (np.array(part) for part in zip(*arms, strict=True))
    x, identity = model.predictors, np.eye(len(model.predictors))
    seen = np.tril(np.ones_like(identity))
    both_seen = seen[:, :, None] * seen[:, None, :]
    by_last_visit = counts.sum(0)[..., 0, 0]
    subjects, values = by_last_visit.sum(1)[:, None, None], (by_last_visit @ seen.sum(1))[:, None, None]
    between, within = np.tile(model.random, (TRIALS, 1, 1)), np.full((TRIALS, 1, 1), model.residual)
    for _ in range(_EM_STEPS):
        covariance = (x @ between @ x.T + within * identity)[:, None]
        precision = np.linalg.inv(np.where(both_seen, covariance, identity)) * both_seen
        spread = np.linalg.inv(x.T @ (counts * precision).sum(2) @ x + 1e-12 * np.eye(x.shape[1]))
        error = spread @ x.T @ (precision @ sums).sum(2)
        fitted = (x @ error)[:, :, None]
        scatter = products - fitted @ sums.mT - sums @ fitted.mT + counts * (fitted @ fitted.mT)
        scatter += counts * (x @ spread @ x.T)[:, :, None]
        score = (precision @ scatter.sum(0) @ precision - counts.sum(0) * precision).sum(1)
        between = between + between @ x.T @ score @ x @ between / np.maximum(subjects, 1)
        within = within + within**2 * np.trace(score, axis1=1, axis2=2)[:, None, None] / np.maximum(values, 1)
    statistic = (difference + error[0, :, -1, 0] - error[1, :, -1, 0]) / np.sqrt(spread[:, :, -1, -1].sum(0))
    critical = -stdtrit(np.maximum(by_last_visit[:, -1] - 2, 1), trial.alpha / trial.sides)
    return float(np.mean(statistic > critical))
