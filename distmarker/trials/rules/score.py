"""Learns one prognostic score from several baseline columns, by ridge regression of the decline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError
from distmarker.trials.folds import FOLDS, assign_folds
from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.rules.candidates import FEWEST
from distmarker.trials.rules.rule import Score

_PENALTIES = np.logspace(-3, 1, 13)
"""Per subject, on standardised columns."""
_EVIDENT = 2.5
"""Standard errors."""


@dataclass(frozen=True)
class Learned:
    """A score, and what is needed to judge it on the subjects who taught it."""

    score: Score
    """From all of them. It has mean 0 and SD 1."""
    out_of_fold: np.ndarray
    """(n,): each subject's score from a fit that never saw it."""
    learning: float
    """How much the learning multiplies the variance of a gain. Each subject is judged by the others and
    judges them, which doubles the variance that comes from noise in the weights."""


def _later_slopes(follow_up: FollowUp) -> np.ndarray:
    """Each subject's decline per month between visits after baseline, which luck at baseline cannot touch."""
    first = follow_up.pick(follow_up.rank == 0)
    last = follow_up.pick(
        (follow_up.rank == 1) | (follow_up.months <= follow_up.horizon + follow_up.window), -follow_up.months
    )
    known, slopes = (first >= 0) & (last > first), np.full(len(follow_up), np.nan)
    first, last = first[known], last[known]
    slopes[known] = (follow_up.values[last] - follow_up.values[first]) / (
        follow_up.months[last] - follow_up.months[first]
    )
    return slopes


def _evidence(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each standardised column's correlation with `target`, in standard errors."""
    known = ~np.isnan(target)
    if known.sum() < FEWEST or not np.ptp(target[known]):
        return np.zeros(columns.shape[1])
    centred = target[known] - target[known].mean()
    return centred @ columns[known] / np.linalg.norm(centred)


def _fit(columns: np.ndarray, decline: np.ndarray, start: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The intercept, then the weights, of a score with mean 0 and SD 1.

    A column that would favour good starters is dropped unless later visits bear it out: otherwise the
    score would learn regression to the mean, for which the subgroups get no credit.
    """
    from sklearn.linear_model import RidgeCV

    centre, spread = columns.mean(0), np.where(np.ptp(columns, axis=0) > 0, columns.std(0), np.inf)
    standard, known = (columns - centre) / spread, ~np.isnan(decline)
    with_start, with_later = _evidence(standard, start), _evidence(standard, later)
    used, weights = np.ones(len(centre), bool), np.zeros(len(centre))
    while used.any():
        ridge = RidgeCV(_PENALTIES * known.sum()).fit(standard[known][:, used], decline[known])
        weights[used] = ridge.coef_
        lucky = (np.sign(weights) * with_start < -_EVIDENT) & (np.sign(weights) * with_later < _EVIDENT)
        if not lucky.any():
            break
        used[lucky], weights[lucky] = False, 0
    weights = weights / (float((standard @ weights).std()) or 1.0) / spread
    return np.append(-centre @ weights, weights)


def _noise_share(columns: np.ndarray, decline: np.ndarray) -> float:
    """A generous guess at the share of a fitted score's variance that is noise: twice 1/F."""
    known = ~np.isnan(decline)
    centred, target = columns[known] - columns[known].mean(0), decline[known] - decline[known].mean()
    coefficients, _, rank, _ = np.linalg.lstsq(centred / np.maximum(centred.std(0), 1e-300), target)
    explained = np.sum((centred / np.maximum(centred.std(0), 1e-300) @ coefficients) ** 2)
    noise = rank * (target @ target - explained) / max(known.sum() - rank - 1, 1e-9)
    return min(1.0, 2 * noise / explained) if explained > 0 and known.sum() > 2 * rank else 1.0


def learn_score(
    name: str, values: Mapping[str, np.ndarray], decline: np.ndarray, follow_up: FollowUp, seed: int
) -> Learned:
    """Predict `decline` (n,), NaN where unknown, from the columns in `values`."""
    if (known := np.sum(~np.isnan(decline))) < FEWEST:
        raise UserError(
            f"--combine {name} needs {FEWEST} subjects whose decline is known; there are {known}."
        )
    columns, folds = np.column_stack(list(values.values())), assign_folds(len(decline), seed)
    data, out_of_fold = (columns, decline, follow_up.start, _later_slopes(follow_up)), np.zeros(len(decline))
    for fold in range(FOLDS):
        fitted = _fit(*(part[folds != fold] for part in data))
        out_of_fold[folds == fold] = fitted[0] + columns[folds == fold] @ fitted[1:]
    intercept, *weights = _fit(*data).tolist()
    score = Score(intercept, dict(zip(values, weights, strict=True)))
    return Learned(score, out_of_fold, 1 + _noise_share(columns, decline))
