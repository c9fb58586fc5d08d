"""The paper's Table 1, from held-out predictions."""

from typing import Any

import numpy as np

from distmarker.onset.model import Z95

_RESAMPLES = 1000


def compare(
    y: np.ndarray, groups: np.ndarray, predictions: dict[str, tuple[np.ndarray, np.ndarray]], seed: int
) -> list[dict[str, Any]]:
    """One row for each approach's (prediction, SD). `gain` is the last approach's R² less this one's.

    The 95% intervals resample subjects or families, with the fitted models held fixed.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    units, y_centred = group_of.max() + 1, y - y.mean()
    counts = np.random.default_rng([seed, 4]).multinomial(units, np.full(units, 1 / units), _RESAMPLES)
    counts = np.vstack([np.ones(units), counts])  # The sample itself comes first.

    def total(values: np.ndarray) -> np.ndarray:
        return counts @ np.bincount(group_of, values)

    spread = total(y_centred**2) - total(y_centred) ** 2 / total(np.ones(len(y)))
    spread = np.maximum(spread, 1e-12 * spread[0] + 1e-300)
    r2 = {name: 1 - total((y - mean) ** 2) / spread for name, (mean, _) in predictions.items()}

    def interval(name: str, values: np.ndarray) -> dict[str, float]:
        low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
        return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}

    return [
        {
            "approach": name,
            **interval("r2", r2[name]),
            "rmse": float(np.sqrt(np.mean((y - mean) ** 2))),
            "coverage": float(np.mean(np.abs(y - mean) <= Z95 * sd)),
            **interval("gain", list(r2.values())[-1] - r2[name]),
        }
        for name, (mean, sd) in predictions.items()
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
