"""One outcome from several: a weighted mean of z-scores, with the weights given or learned."""

from collections.abc import Sequence

import numpy as np

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.trials.folds import FOLDS, assign_folds
from distmarker.trials.follow_up.outcome import Values, follow
from distmarker.trials.follow_up.population import Population
from distmarker.trials.follow_up.timeline import at

_SUBJECTS_PER_PART = 10


def sensitive_weights(declines: np.ndarray) -> np.ndarray:
    """Σ⁻¹μ of `declines` (n, parts), after Ard, Raghavan and Edland (2015), scaled to a change of SD 1.

    A part that improves is taken not to change, since no treatment is meant to slow its improvement.
    """
    covariance, means = np.cov(declines.T), np.maximum(declines.mean(0), 0)
    weights = np.linalg.pinv(covariance, hermitian=True) @ means if means.any() else np.ones(len(means))
    return weights / np.sqrt(weights @ covariance @ weights)


def _learned(
    name: str, scores: np.ndarray, population: Population, who: np.ndarray, analysis: Analysis
) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's weights, from the folds that it is not in, and the weights from everyone."""
    declines = np.column_stack(
        [follow(name, part, population.timeline, who, analysis).grid.changes[:, -1] for part in scores.T]
    )
    known, needed = ~np.isnan(declines).any(1), _SUBJECTS_PER_PART * scores.shape[1]
    if known.sum() < needed:
        raise UserError(
            f"Learning the weights of {name} needs {needed} subjects with every part at baseline and at the "
            f"horizon; there are {known.sum()}. Leave out --learn-weights."
        )
    folds, overall = assign_folds(len(declines), analysis.seed), sensitive_weights(declines[known])
    by_fold = np.array([sensitive_weights(declines[known & (folds != fold)]) for fold in range(FOLDS)])
    by_subject = np.tile(overall, (len(who), 1))
    by_subject[who] = by_fold[folds]
    return by_subject / np.abs(overall).sum(), overall / np.abs(overall).sum()


def composite(
    name: str,
    parts: Sequence[Values],
    weights: Sequence[float],
    worse: str,
    population: Population,
    analysis: Analysis,
) -> tuple[np.ndarray, dict[str, float]]:
    """The composite at each visit, which gets `worse` up or down as its parts decline, and their weights.

    Scores and weights come from everyone screened, so that an entry criterion on one part does not shrink
    its SD, or make its regression to the mean look like sensitivity.
    """
    timeline = population.timeline
    scores = np.column_stack([part.sign * part.values for part in parts])
    scores[np.isnan(scores).any(1)] = np.nan
    who = population.candidates & ~np.isnan(at(scores[:, 0], timeline.baseline))
    start = scores[timeline.baseline[who]]
    for part, column in zip(parts, start.T, strict=True):
        if len(column) < 2 or not np.ptp(column):
            raise UserError(
                f"{part.name} does not vary among the {len(column)} subjects who have every part of {name} "
                "at baseline, so it has no z-score. Leave it out of the composite."
            )
    scores = (scores - start.mean(0)) / start.std(0, ddof=1)
    overall = np.array(weights) / sum(weights)
    combined = scores @ overall
    if analysis.learn_weights:
        by_subject, overall = _learned(name, scores, population, who, analysis)
        combined = (scores * by_subject[timeline.subject]).sum(1)
    named = {part.name: float(weight) for part, weight in zip(parts, overall, strict=True)}
    return combined if worse == "up" else -combined, named
