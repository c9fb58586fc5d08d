"""Weights for several kernels, from their predictions of held-out folds."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize

from distmarker.onset.fit import climb
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample, deal
from distmarker.onset.tasks import Job, Task

_FOLDS = 5
_TOLERANCE = 0.1
_LEAST_WEIGHT = 0.05
_SEARCH_CHARGE, _PARAMETER_CHARGE = 3.0, 0.25
"""Nats by which the folds flatter a kernel: for each base kernel that a search picked, having seen them all,
and for each parameter, whose refit starts from its fit to them all."""
_EVENNESS = 2.0
"""Nats for putting all weight on one kernel. Between kernels that predict alike, sharing is safer."""


def held_out_errors(start: Expression, rows: Sample, seed: int) -> list[list[float]]:
    """A kernel's errors and variances for new subjects; nothing if it cannot be fitted.

    The parameters are fitted without a subject's fold. The prediction then lacks that subject only, so
    that a kernel which needs many rows is judged with as many as it will have.
    """
    fold_of, found = deal(rows.groups, _FOLDS, np.random.default_rng([seed, 5])), np.empty((2, len(rows)))
    try:
        for held in fold_of == np.unique(fold_of)[:, None]:
            fitted = climb(start, rows.take(~held), _TOLERANCE)[0]
            found[:, held] = np.array(Posterior(fitted, rows).left_out())[:, held]
    except FloatingPointError:
        return []
    return found.tolist()


def weigh(
    rows: Sample, errors: np.ndarray, variances: np.ndarray, charges: np.ndarray, most: int
) -> np.ndarray:
    """The weights that sum to 1 and predict best, given errors and variances of shape (kernels, rows).

    `charges` are the nats by which each kernel's errors flatter it. At most `most` weights are above 0.
    """
    likelihood, count = rows.likelihood(), len(errors)

    def loss(weights: np.ndarray) -> float:
        misfit = likelihood.loss(weights @ errors, weights @ variances) * rows.units / len(rows)
        return misfit + weights @ (charges + _EVENNESS * weights)

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    weights = minimize(loss, np.full(count, 1 / count), bounds=[(0, 1)] * count, constraints=total).x.round(2)
    weights[np.argsort(-weights, kind="stable")[most:]] = 0
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()


def weigh_kernels(
    name: str, searched: Sequence[Expression], fixed: Sequence[Expression], rows: Sample, most: int, seed: int
) -> Job[tuple[list[Expression], list[float]]]:
    """The first searched kernel and the others that earn a weight, and their weights."""
    kernels: dict[tuple, Expression] = {}
    for kernel in (searched[0], *fixed, *searched[1:]):
        kernels.setdefault(kernel.key, kernel)
    tasks = [
        Task(f"{name}/weigh {key}", partial(held_out_errors, k, rows, seed)) for key, k in kernels.items()
    ]
    found = {key: result for key, result in zip(kernels, (yield tasks), strict=True) if result}
    unpicked, chosen = {kernel.key for kernel in fixed}, searched[0].key
    picked = np.array([0 if key in unpicked else len(list(kernels[key].bases())) for key in found])
    charges = _SEARCH_CHARGE * picked + _PARAMETER_CHARGE * np.array([kernels[key].size for key in found])
    errors, variances = np.array(list(found.values())).swapaxes(0, 1)
    weights = dict(zip(found, weigh(rows, errors, variances, charges, most).tolist(), strict=True))
    kept = {chosen: 0.0} | {key: weight for key, weight in weights.items() if weight}
    return [kernels[key] for key in kept], list(kept.values())
