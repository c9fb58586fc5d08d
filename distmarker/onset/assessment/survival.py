"""The C-index, the Brier score and calibration of held-out risks, where some times are censored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.errors import UserError
from distmarker.onset.forecast import Z95

COX, SAME_RISK = "Cox", "mean"
_PAIRED_ROWS = 3000
"""Pairs are counted within random sets of this many rows, so that the cost grows in step with the rows."""


def assessed_horizons(times: np.ndarray, asked: Sequence[float]) -> list[float]:
    """Those asked for, or else the last of 1, 2, 5, 10, 20 and so on that is within the median time."""
    if max(asked, default=0) > times.max():
        raise UserError(
            f"The risk by {max(asked):g} cannot be assessed, since nobody was followed past {times.max():g}. "
            "Give --risk-at in the target's units; `onset predict` can extrapolate."
        )
    median = float(np.median(times))
    decade = 10.0 ** np.floor(np.log10(median))
    round_number = max(step for step in (1, 2, 5) if step * decade <= median * 1.000001) * decade
    return list(dict.fromkeys(asked)) or [float(f"{round_number:.6g}")]


def still_free(times: np.ndarray, event: np.ndarray, at: np.ndarray | float) -> np.ndarray:
    """Kaplan and Meier's estimate of the share with no event by each time in `at`."""
    steps, count = np.unique(times[event], return_counts=True)
    at_risk = len(times) - np.searchsorted(np.sort(times), steps)
    return np.append(1, np.cumprod(1 - count / at_risk))[np.searchsorted(steps, at, "right")]


@dataclass(frozen=True)
class Estimate:
    """A statistic, and each subject's or family's part in its error."""

    value: float
    influence: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def columns(self, name: str) -> dict[str, float]:
        """The value and its 95% interval, with the fitted models held fixed."""
        margin = Z95 * float(np.linalg.norm(self.influence))
        return {name: self.value, f"{name}_low": self.value - margin, f"{name}_high": self.value + margin}


@dataclass(frozen=True)
class FollowUp:
    """Each row's time, whether it ended in onset, and its subject or family."""

    times: np.ndarray
    event: np.ndarray
    groups: np.ndarray

    def observed_risk(self, horizon: float, rows: np.ndarray | slice = slice(None)) -> float:
        """One less Kaplan–Meier."""
        return 1 - float(still_free(self.times[rows], self.event[rows], horizon))

    def brier(self, risk: np.ndarray, horizon: float) -> Estimate:
        """The mean squared error. Those whose state is known stand in for the censored (Graf et al. 1999)."""
        converted = self.event & (self.times <= horizon)
        # Someone last seen free of onset at the horizon itself is known, as at the end of a trial.
        known = converted | (self.times >= horizon)
        leaves = np.where(self.event, self.times, np.nextafter(self.times, np.inf))  # Onset wins a tie.
        followed = still_free(leaves, ~self.event, np.minimum(self.times, horizon))
        errors = known * (converted - risk) ** 2 / followed
        return Estimate(float(errors.mean()), np.bincount(self.groups, errors - errors.mean()) / len(errors))

    def c_index(self, risk: np.ndarray) -> Estimate:
        """Harrell's: of the pairs whose order of onset is known, the share that the risks rank rightly."""
        right, known = np.zeros((2, len(risk)))
        order = np.random.default_rng(0).permutation(len(risk))
        for rows in np.array_split(order, len(risk) // _PAIRED_ROWS + 1):
            first = rows[self.event[rows]]
            when, its_risk = self.times[first, None], risk[first, None]
            earlier = (when < self.times[rows]) | ((when == self.times[rows]) & ~self.event[rows])
            ranked = earlier * (np.sign(its_risk - risk[rows]) + 1) / 2
            for total, pairs in ((right, ranked), (known, earlier)):
                total[rows] += pairs.sum(0)
                total[first] += pairs.sum(1)
        if not known.any():
            return Estimate(0.5, np.bincount(self.groups, known))
        value = float(right.sum() / known.sum())
        return Estimate(value, np.bincount(self.groups, right - value * known) * 2 / known.sum())

    def compare(self, risks: dict[str, np.ndarray], horizon: float) -> list[dict[str, Any]]:
        """One row for each approach. A gain is by how much the last approach is better than this one."""
        # One risk for all differs a little between folds, which is no ranking of anybody.
        ranking = {name: self.c_index(risk * (name != SAME_RISK)) for name, risk in risks.items()}
        error, last = {name: self.brier(risk, horizon) for name, risk in risks.items()}, list(risks)[-1]
        return [
            {
                "approach": name,
                **ranking[name].columns("c_index"),
                **error[name].columns("brier"),
                "mean_risk": float(risk.mean()),
                "observed_risk": self.observed_risk(horizon),
                **(ranking[last] - ranking[name]).columns("c_index_gain"),
                **(error[name] - error[last]).columns("brier_gain"),
            }
            for name, risk in risks.items()
        ]

    def calibration(self, risk: np.ndarray, horizon: float) -> list[dict[str, Any]]:
        """The mean risk beside Kaplan–Meier's, in each quarter of the rows from the lowest risk up."""
        return [
            {
                "quartile": number + 1,
                "rows": len(rows),
                "mean_risk": float(risk[rows].mean()),
                "observed_risk": self.observed_risk(horizon, rows),
            }
            for number, rows in enumerate(np.array_split(np.argsort(risk, kind="stable"), 4))
        ]


def verdict(rows: list[dict[str, Any]], horizon: float) -> str:
    """What the table of `FollowUp.compare` shows, in words."""
    by_name, model = {row["approach"]: row for row in rows}, rows[-1]
    if model["c_index_low"] <= 0.5 or by_name[SAME_RISK]["brier_gain"] <= 0:
        return "On held-out subjects, the model is not clearly better than giving everyone the same risk."
    cox, gains = by_name[COX], ("c_index_gain", "brier_gain")
    if all(cox[gain] > 0 for gain in gains) and any(cox[f"{gain}_low"] > 0 for gain in gains):
        how = "That is better than Cox regression"
    elif any(cox[f"{gain}_high"] < 0 for gain in gains):
        how = "Cox regression is as good or better"
    else:
        how = "Cox regression is as good"
    return (
        f"On held-out subjects, the mean risk by {horizon:g} is {model['mean_risk']:.1%}, against "
        f"Kaplan–Meier's {model['observed_risk']:.1%}. The C-index is {model['c_index']:.3f} and the Brier "
        f"score {model['brier']:.3f}. {how} ({cox['c_index']:.3f} and {cox['brier']:.3f})."
    )
