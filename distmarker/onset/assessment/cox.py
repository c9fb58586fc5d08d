"""Cox's proportional-hazards model: the baseline that a censored model has to match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from distmarker.onset.data import Data
from distmarker.onset.preparation import Preparation

_PENALTIES = np.geomspace(1000, 1, 7)


class Cox:
    """Breslow's partial likelihood of standardised features x (rows, features)."""

    def __init__(self, x: np.ndarray, times: np.ndarray, event: np.ndarray) -> None:
        order = np.argsort(-times, kind="stable")  # So that those still at risk are a running sum.
        self._x, self._times, self._event = x[order], times[order], event[order]
        self._last_at_risk = np.searchsorted(-self._times, -self._times[self._event], "right") - 1

    def _sums(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's relative hazard and expected events, and the total hazard at risk at each event."""
        hazard = np.exp(np.clip(self._x @ slopes, -300, 300))
        at_risk = hazard.cumsum()[self._last_at_risk]
        baseline = np.bincount(self._last_at_risk, 1 / at_risk, len(hazard))[::-1].cumsum()[::-1]
        return hazard, hazard * baseline, at_risk

    def _loss(self, slopes: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        hazard, expected, at_risk = self._sums(slopes)
        value = np.log(at_risk).sum() - np.log(hazard[self._event]).sum() + penalty * slopes @ slopes / 2
        return value, (expected - self._event) @ self._x + penalty * slopes

    def fit(self, penalty: float) -> tuple[np.ndarray, float]:
        """The slopes under a ridge penalty, and Laplace's approximation to that penalty's log evidence."""
        width = self._x.shape[1]
        if not width:
            return np.zeros(0), 0.0
        found = minimize(self._loss, np.zeros(width), (penalty,), "L-BFGS-B", jac=True, tol=1e-11)
        hazard, expected, at_risk = self._sums(found.x)
        means = (hazard[:, None] * self._x).cumsum(0)[self._last_at_risk] / at_risk[:, None]
        information = (self._x.T * expected) @ self._x - means.T @ means
        return found.x, -found.fun - np.linalg.slogdet(np.eye(width) + information / penalty)[1] / 2

    def risks(self, slopes: np.ndarray, x: np.ndarray, horizons: Sequence[float]) -> np.ndarray:
        """The chance of an event by each horizon, as (horizons, rows of x)."""
        baseline = np.less_equal.outer(self._times[self._event], horizons).T @ (1 / self._sums(slopes)[2])
        return -np.expm1(-np.outer(baseline, np.exp(np.clip(x @ slopes, -300, 300))))


def cox_risks(training: Data, new: Data, horizons: Sequence[float]) -> list[list[float]]:
    """The new rows' risks, from features that are adjusted and filled but keep their shape.

    The ridge penalty is the one with the most evidence, so that many features do not make a straw man.
    """
    assert training.event is not None
    preparation = Preparation.learn(replace(training, event=None))
    model = Cox(preparation.features(training.x, training.confounders), training.y, training.event)
    slopes, _ = max(map(model.fit, _PENALTIES), key=lambda fit: fit[1])
    return model.risks(slopes, preparation.features(new.x, new.confounders), horizons).tolist()
