"""The paper's Table 1, from held-out predictions."""

from typing import Any

import numpy as np

_RESAMPLES = 1000


def compare(
    y: np.ndarray,
    groups: np.ndarray,
    predictions: dict[str, tuple[np.ndarray, ...]],
    seed: int,
) -> list[dict[str, Any]]:
    """One row for each approach's (prediction, low, high). `gain` is the last approach's R² less this one's.

    The 95% intervals resample subjects or families, with the fitted models held fixed.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    units, y_centred = group_of.max() + 1, y - y.mean()
    terms = [
        np.ones(len(y)),
        y_centred,
        y_centred**2,
        *((y - mean) ** 2 for mean, _, _ in predictions.values()),
    ]
    by_unit, rng = np.array([np.bincount(group_of, term) for term in terms]), np.random.default_rng([seed, 4])
    resamples = (by_unit @ rng.multinomial(units, np.full(units, 1 / units)) for _ in range(_RESAMPLES))
    rows, sums, squares, *errors = np.array([by_unit.sum(1), *resamples]).T  # The sample itself comes first.
    spread = squares - sums**2 / rows
    spread = np.maximum(spread, 1e-12 * spread[0] + 1e-300)
    r2 = {name: 1 - error / spread for name, error in zip(predictions, errors, strict=True)}

    def interval(name: str, values: np.ndarray) -> dict[str, float]:
        low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
        return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}

    return [
        {
            "approach": name,
            **interval("r2", r2[name]),
            "rmse": float(np.sqrt(np.mean((y - mean) ** 2))),
            "coverage": float(np.mean((low <= y) & (y <= high))),
            **interval("gain", list(r2.values())[-1] - r2[name]),
        }
        for name, (mean, low, high) in predictions.items()
    ]


def verdict(rows: list[dict[str, Any]]) -> str:
    """What the table shows, in one sentence. The mean comes first, and the model last."""
    mean, *others, model = rows
    if mean["gain_low"] <= 0:
        return "On held-out subjects, the model is not clearly better than predicting the mean."
    fixed = max((row for row in others if "search" not in row["approach"]), key=lambda row: row["r2"])
    how = (
        "better than"
        if fixed["gain_low"] > 0
        else "worse than"
        if fixed["gain_high"] < 0
        else "not clearly different from"
    )
    return (
        f"On held-out subjects, the model explains {model['r2']:.0%} of the variance, "
        f"which is {how} the best fixed kernel ({fixed['approach']}, {fixed['r2']:.0%})."
    )
