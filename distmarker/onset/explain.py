"""What a model has learned, as tables: how much each feature matters, and each additive component."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.notation import write

_GRID = 50


def _shifts(mean: Callable[[np.ndarray], np.ndarray], x: np.ndarray, used: list[int]) -> np.ndarray:
    """For each feature, the root mean square change in `mean` when that feature is shuffled, over √2."""
    before, order, shifts = mean(x), np.random.default_rng(0).permutation(len(x)), np.zeros(x.shape[1])
    for feature in used:
        shuffled = x.copy()
        shuffled[:, feature] = x[order, feature]
        shifts[feature] = np.sqrt(np.mean((mean(shuffled) - before) ** 2) / 2)
    return shifts


def _effect_unit(model: KernelModel) -> float:
    """One standardised unit in the target's. For a transformed time, at the median observed onset."""
    time, scale = model.preparation.time, float(model.preparation.target_scale)
    return scale / float(np.exp(time.log_slope(np.array(time.reference)))) if time else scale


def relevances(model: KernelModel) -> list[float]:
    """Each selected feature's effect in the target's units.

    For a linear effect this is the slope times the feature's SD. Unlike a length scale, it means the
    same in every kernel.
    """
    shifts = _shifts(model.posterior.mean, model.background(256).x, model.expression.features)
    return (shifts * _effect_unit(model)).tolist()


def components(model: KernelModel) -> list[dict[str, Any]]:
    """Each term along its most relevant feature, centred and in the table's units.

    `effect` averages over the term's other features; `low` and `high` span the middle 80% of them.
    """
    rows, x, preparation = [], model.background(256).x, model.preparation
    for number, term in enumerate(model.expression.terms):
        mean = partial(model.posterior.mean, term=number)
        shifts = _shifts(mean, x, term.features)
        feature = max(term.features, key=lambda j: shifts[j])
        alone, (first, last) = len(term.features) == 1, np.quantile(x[:, feature], [0.01, 0.99])
        grid = np.linspace(first, last, 4 * _GRID if alone else _GRID)
        others = x[:1] if alone else x[:: 1 + len(x) // 48]
        points = np.repeat(others[None], len(grid), 0)
        points[:, :, feature] = grid[:, None]
        curves = (
            mean(points.reshape(-1, x.shape[1])).reshape(len(grid), -1) - mean(x).mean()
        ) * _effect_unit(model)
        residuals = preparation.unskew.undo(grid, feature) if preparation.unskew else grid
        values = preparation.slopes[0, feature] + residuals * np.nan_to_num(
            preparation.scale[feature], posinf=0
        )
        labels = {
            "component": number + 1,
            "kernel": write(Expression((term,)), model.data.names),
            "feature": model.data.names[feature],
        }
        columns = np.column_stack([values, curves.mean(1), *np.quantile(curves, [0.1, 0.9], axis=1)]).tolist()
        rows += [
            labels | dict(zip(("value", "effect", "low", "high"), point, strict=True)) for point in columns
        ]
    return rows
