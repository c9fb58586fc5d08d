"""Maximum a posteriori parameters of one expression."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, minimize

from distmarker.onset.kernels.covariance import Buffers
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.families import FAMILIES, FREQUENCY, SHIFT, Prior
from distmarker.onset.likelihoods.evidence import evidence_and_gradient
from distmarker.onset.likelihoods.likelihood import Likelihood
from distmarker.onset.sample import Sample

NOISE = Prior("log noise variance", -2.0, 2.5, 1.0)
LEVEL = Prior("log variance of a term", -1.0, 2.0, 1.0)
BLOCK_ROWS = 1000
"""Past this many rows, parameters are fitted to blocks, so that the cost grows in step with the rows."""

Evidence = Callable[[Expression, np.ndarray, Likelihood, Buffers], tuple[float, np.ndarray]]
_FAILED = 1e10
_STEP = 0.25
COARSE, FINE = 0.3, 0.02
"""Tolerances in the log posterior: for ranking candidates, and for the model that is kept."""


def prior(expression: Expression) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the precision matrix of the normal prior on `expression.vector()`."""
    parts = [(NOISE, NOISE.centre, 1)] + [(LEVEL, LEVEL.centre, 1)] * len(expression.terms)
    for base in expression.bases():
        family = FAMILIES[base.family]
        centres = family.centres(len(base.features))
        parts += [
            (kind, centre, base.values.shape[1]) for kind, centre in zip(family.priors, centres, strict=True)
        ]
    precisions = [(np.eye(n) - 1 / n) / kind.spread**2 + 1 / (n * kind.sd) ** 2 for kind, _, n in parts]
    return np.concatenate([np.full(n, centre) for _, centre, n in parts]), block_diag(*precisions)


def step_sizes(expression: Expression, rows: int) -> np.ndarray:
    """Rough posterior standard deviations. In these units the optimiser needs far fewer steps."""
    steps = [np.array([np.sqrt(4 / rows)] + [0.7] * len(expression.terms))]
    for term in expression.terms:
        for base in term.factors:
            for kind, values in zip(FAMILIES[base.family].priors, base.values, strict=True):
                step = np.full(len(values), _STEP if len(values) == 1 else 2 * _STEP)
                if kind is FREQUENCY:
                    step = np.minimum(step, np.exp(-values) / np.sqrt(rows))
                steps.append(step * (kind is not SHIFT or not term.is_line))
    return np.concatenate(steps)


def climb(
    start: Expression,
    sample: Sample,
    tolerance: float = COARSE,
    evidence: Evidence = evidence_and_gradient,
) -> tuple[Expression, float]:
    """The local maximum above `start`, and its log posterior.

    It stops when three steps together gain less than `tolerance` in the log posterior.
    """
    blocks, buffers = [(block.x, block.likelihood()) for block in sample.blocks(BLOCK_ROWS)], Buffers()
    weight = sample.units / len(sample)  # A subject counts once against the prior, however many visits.
    mean, precision = prior(start)
    origin, steps = start.vector(), step_sizes(start, sample.units)
    history: list[float] = []

    def loss(position: np.ndarray) -> tuple[float, np.ndarray]:
        vector = origin + steps * position
        if np.abs(vector).max() > 40:
            return _FAILED, np.zeros_like(vector)
        slope = precision @ (vector - mean)
        value, expression = 0.5 * slope @ (vector - mean), start.at(vector)
        try:
            for x, likelihood in blocks:
                part, gradient = evidence(expression, x, likelihood, buffers)
                value, slope = value - weight * part, slope - weight * gradient
        except FloatingPointError:
            return _FAILED, np.zeros_like(vector)
        return value, slope * steps

    def watch(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 3 and history[-4] - history[-1] < tolerance:
            raise StopIteration

    options = {"maxfun": 150, "maxcor": 20, "gtol": tolerance / 3}
    found = minimize(
        loss, np.zeros_like(origin), jac=True, method="L-BFGS-B", callback=watch, options=options
    )
    if not found.fun < _FAILED:
        raise FloatingPointError("the covariance is not positive definite")
    return start.at(origin + steps * found.x), -float(found.fun)


def forget(fitted: Expression, rows: int, rng: np.random.Generator | None = None) -> Expression:
    """The same structure at the centre of its priors or, with `rng`, at a random point around it."""
    mean, steps = prior(fitted)[0], step_sizes(fitted, rows)
    # Frequencies stay, since a blind one is hopeless. They are the parameters with tiny steps.
    vector = np.where(steps < _STEP, fitted.vector(), mean)
    vector[0] = max(fitted.noise, NOISE.centre)
    return fitted.at(vector + 2 * steps * rng.standard_normal(len(mean)) if rng else vector)


def restart(
    fitted: Expression,
    sample: Sample,
    rng: np.random.Generator,
    evidence: Evidence = evidence_and_gradient,
) -> tuple[Expression, float]:
    """Climb from a random start on a bootstrap resample, and from there on all of the sample."""
    start = forget(fitted, sample.units, rng)
    groups = np.unique(sample.groups)
    # Each drawn subject enters once: two copies of a row would make the noise look like zero.
    drawn = sample.take(np.isin(sample.groups, rng.choice(groups, len(groups))))
    return climb(climb(start, drawn, 1.0, evidence)[0], sample, evidence=evidence)
