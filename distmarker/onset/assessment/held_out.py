"""Gathers the folds' forecasts into the tables of the assessment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distmarker.onset.assessment import regression, survival
from distmarker.onset.data import Data
from distmarker.onset.forecast import risk_name
from distmarker.onset.outcomes import Assessed


@dataclass(frozen=True)
class Assessment:
    """`predictions` are the model's own, indexed by training row; `tables` are saved under their names."""

    predictions: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    verdict: str


def _gathered(parts: Sequence[dict[str, np.ndarray]], fold_of: np.ndarray) -> pd.DataFrame:
    frames = [pd.DataFrame(part, index=np.flatnonzero(fold_of == fold)) for fold, part in enumerate(parts)]
    return pd.concat(frames).sort_index()


def assess(
    data: Data, fold_of: np.ndarray, folds: list[Assessed], horizons: Sequence[float], seed: int
) -> Assessment:
    """Compare the approaches on the rows that were held out; censored ones, at the first horizon."""
    found = {
        approach: _gathered([fold.forecasts[approach].columns(horizons) for fold in folds], fold_of)
        for approach in folds[0].forecasts
    }
    held, (name, own) = data.take(fold_of >= 0), list(found.items())[-1]
    kernels = pd.DataFrame({"fold": k + 1, **row} for k, fold in enumerate(folds) for row in fold.kernels)
    tables, observed = {"folds": kernels}, {"fold": fold_of[fold_of >= 0] + 1, "observed": held.y}
    if held.event is None:
        ends = {one: tuple(frame[["prediction", "low", "high"]].to_numpy().T) for one, frame in found.items()}
        rows = regression.compare(held.y, held.groups, ends, seed)
        verdict = regression.verdict(rows)
    else:
        follow_up, first = survival.FollowUp(held.y, held.event, held.groups), horizons[0]
        risks = {approach: frame[risk_name(first)].to_numpy() for approach, frame in found.items()}
        risks[survival.COX] = _gathered([{"risk": fold.cox[0]} for fold in folds], fold_of)["risk"].to_numpy()
        risks[name] = risks.pop(name)  # The model comes last.
        rows, observed = follow_up.compare(risks, first), observed | {"event": held.event.astype(int)}
        verdict = survival.verdict(rows, first)
        tables["calibration"] = pd.DataFrame(
            {"horizon": horizon, **row}
            for horizon in horizons
            for row in follow_up.calibration(own[risk_name(horizon)].to_numpy(), horizon)
        )
    tables["comparison"] = comparison = pd.DataFrame(rows)
    if held.event is None:
        comparison["bic"] = comparison["approach"].map(kernels.groupby("approach")["bic"].mean())
    return Assessment(pd.DataFrame(observed, index=own.index).join(own), tables, verdict)
