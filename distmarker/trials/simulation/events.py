"""Trials whose outcome is an event."""

import numpy as np
from scipy.special import ndtri

from distmarker.settings.trials import Trial
from distmarker.trials.models.exposure import Exposure
from distmarker.trials.power import LogRankTest, whole
from distmarker.trials.simulation import TRIALS


def _enrolled(trial: Trial, size: int) -> np.ndarray:
    """(2, trials): controls, then treated."""
    return np.repeat([[size], [int(whole(size * trial.allocation))]], TRIALS, axis=1)


def _excess(events: np.ndarray, at_risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The controls' events beyond their share, and its hypergeometric variance."""
    total, everyone = events.sum(0), np.maximum(at_risk.sum(0), 1)
    share = at_risk[0] / everyone
    variance = total * share * (1 - share) * (everyone - total) / np.maximum(everyone - 1, 1)
    return events[0] - total * share, variance


def _significant(excess: np.ndarray, variance: np.ndarray, trial: Trial) -> float:
    return float(np.mean(excess > -ndtri(trial.alpha / trial.sides) * np.sqrt(variance)))


def proportions_power(
    risk: float, completing: float, trial: Trial, size: int, random: np.random.Generator
) -> float:
    """By the chi-squared test of those who complete."""
    completers = random.binomial(_enrolled(trial, size), completing)
    events = random.binomial(completers, [[risk], [risk * (1 - trial.slowing)]])
    return _significant(*_excess(events, completers), trial)


def log_rank_power(exposure: Exposure, trial: Trial, size: int, random: np.random.Generator) -> float:
    """By the log-rank test."""
    at_risk, totals = _enrolled(trial, size), np.zeros((2, TRIALS))
    ratios = np.array([[1], [LogRankTest.of(trial).hazard_ratio]])
    staying = np.minimum(exposure.watched / np.maximum(np.append(1, exposure.watched[:-1]), 1e-12), 1)
    for hazard, stays in zip(np.diff(exposure.cumulative_hazard), staying, strict=True):
        at_risk = random.binomial(at_risk, stays)
        events = random.binomial(at_risk, -np.expm1(-max(hazard, 0) * ratios))
        totals += _excess(events, at_risk)
        at_risk -= events
    return _significant(totals[0], totals[1], trial)
