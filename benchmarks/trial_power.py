"""Simulates whole trials and analyses each as its statistician would, without the size formulas."""

import numpy as np
from scipy import stats

from distmarker.settings.trials import schedule
from distmarker.trials.models.mixed import Lines, fit_mixed


def _regression(settings, treated, random):
    """The t of the arm in least squares on change, with baseline as a covariate in an ANCOVA."""
    start, rest = random.normal(size=(2, len(treated)))
    link = settings.correlation or 0
    change = settings.change * (1 - settings.slowing * treated)
    change += settings.sd * (link * start + np.sqrt(1 - link**2) * rest)
    design = np.column_stack([treated, np.ones(len(treated)), *([start] if link else [])])
    inverse = np.linalg.inv(design.T @ design)
    beta, freedom = inverse @ design.T @ change, len(design) - design.shape[1]
    variance = np.sum((change - design @ beta) ** 2) / freedom
    return beta[0] / np.sqrt(variance * inverse[0, 0]), freedom


def _proportions(settings, treated, random):
    converted = random.random(len(treated)) < settings.rate * (1 - settings.slowing * treated)
    variance = converted.var() * (1 / treated.sum() + 1 / (~treated).sum())
    return (converted[treated].mean() - converted[~treated].mean()) / np.sqrt(variance), np.inf


def _slopes(settings, treated, random):
    """A mixed model per arm, with its variances estimated. Dropouts leave at a uniform time."""
    years, subjects = np.array(schedule(settings.horizon, settings.visit_every)), len(treated)
    link, (level, rest) = settings.correlation or 0, random.normal(size=(2, subjects))
    slope = settings.slope * (1 - settings.slowing * treated)
    slope += np.sqrt(settings.slope_variance) * (link * level + np.sqrt(1 - link**2) * rest)
    leaves = np.where(
        random.random(subjects) < (settings.dropout or 0), random.uniform(0, years[-1], subjects), np.inf
    )
    who, visit = np.nonzero(years <= leaves[:, None])
    values = np.sqrt(settings.intercept_variance or 30) * level[who] + slope[who] * years[visit]
    values += random.normal(0, np.sqrt(settings.residual_variance), len(who))
    lines = Lines.of(who, years[visit], values)
    arms = [fit_mixed(lines.take(rows)) for rows in (treated, ~treated)]
    variance = sum(np.sum(arm.slope_influence**2) for arm in arms)
    return (arms[0].slope - arms[1].slope) / np.sqrt(variance), subjects - 2


def simulated_power(settings, controls, treated, trials):
    """The share of `trials` that are significant."""
    random, results = np.random.default_rng(0), []
    analysis = {"slope": _slopes, "conversion": _proportions}.get(settings.design, _regression)
    for _ in range(trials):
        arm = np.arange(controls + treated) >= controls
        if settings.design != "slope":
            arm = arm[random.random(len(arm)) >= (settings.dropout or 0)]
        results.append(analysis(settings, arm, random))
    statistic, freedom = np.array(results).T
    return np.mean(stats.t.sf(np.abs(statistic), freedom) < settings.alpha / settings.sides)
