"""The six base kernels. Each maps rows to points, and compares points by dot product or by distance.

That split keeps every gradient to one matrix product: ∂L/∂points comes from the n×n weights, and
∂L/∂parameters from arrays of only n×d. Features are standardised, so the priors need no units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Pullback = Callable[[np.ndarray], np.ndarray]
"""Turns ∂L/∂points (rows, coordinates) into ∂L/∂parameters (kinds, features)."""
Embedding = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, Pullback]]


@dataclass(frozen=True)
class Prior:
    """A normal prior on one kind of parameter: on its mean over features, and on each one's deviation."""

    name: str
    centre: float
    sd: float
    spread: float


RATE = Prior("log inverse length scale", -0.5, 1.0, 1.5)
WEIGHT = Prior("log relative weight", 0.0, 1.0, 0.7)
SHIFT = Prior("shift", 0.0, 1.5, 1.0)
SLOPE = Prior("log slope", 0.5, 0.8, 0.5)
FREQUENCY = Prior("log frequency", 0.5, 1.5, 1.0)


def _weighted(shapes: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights. The term's variance sets the overall size, so only ratios of weights count."""
    weights = np.exp(logs - logs.mean()) / np.sqrt(shapes.shape[1])
    return shapes * weights, weights


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


def _linear(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Pullback]:
    points, weights = _weighted(x - values[1], values[0])

    def pullback(pull: np.ndarray) -> np.ndarray:
        by_weight = _column_dots(pull, points)
        return np.array([by_weight - by_weight.mean(), -weights * pull.sum(0)])

    return points, pullback


def _logistic(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Pullback]:
    # tanh(u / 2) is twice logistic(u) − ½, with u = a (x − shift) and a > 0.
    half_slope = np.exp(values[2]) / 2
    argument = (x - values[1]) * half_slope
    shapes = np.tanh(argument)
    points, weights = _weighted(shapes, values[0])

    def pullback(pull: np.ndarray) -> np.ndarray:
        by_weight = _column_dots(pull, points)
        inner = pull * (1 - shapes**2) * weights
        return np.array(
            [by_weight - by_weight.mean(), -half_slope * inner.sum(0), _column_dots(inner, argument)]
        )

    return points, pullback


def _scaled(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Pullback]:
    points = x * np.exp(values[0])
    return points, lambda pull: _column_dots(pull, points)[None]


def _circular(x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Pullback]:
    # Half the squared chord between two angles is 2 sin²(Δ / 2), so an SE on circles is periodic.
    angles = x * (2 * np.pi * np.exp(values[1]))
    cosines, sines = np.cos(angles) * np.exp(values[0]), np.sin(angles) * np.exp(values[0])

    def pullback(pull: np.ndarray) -> np.ndarray:
        by_cosine, by_sine = pull[:, : x.shape[1]], pull[:, x.shape[1] :]
        by_rate = _column_dots(by_cosine, cosines) + _column_dots(by_sine, sines)
        return np.array([by_rate, _column_dots(by_sine * cosines - by_cosine * sines, angles)])

    return np.hstack([cosines, sines]), pullback


@dataclass(frozen=True)
class Family:
    """A base kernel: its points, how two are compared, and one prior per kind of parameter."""

    embed: Embedding
    profile: Literal["dot", "gaussian", "matern32", "matern52"]
    priors: tuple[Prior, ...]

    def centres(self, features: int) -> np.ndarray:
        """The priors' centres (kinds,). Distances grow with the features, so length scales do too."""
        return np.array([prior.centre - (prior is RATE) * np.log(features) / 2 for prior in self.priors])


FAMILIES = {
    "LIN": Family(_linear, "dot", (WEIGHT, SHIFT)),
    "LOGISTIC": Family(_logistic, "dot", (WEIGHT, SHIFT, SLOPE)),
    "SE": Family(_scaled, "gaussian", (RATE,)),
    "MAT52": Family(_scaled, "matern52", (RATE,)),
    "MAT32": Family(_scaled, "matern32", (RATE,)),
    "PER": Family(_circular, "gaussian", (RATE, FREQUENCY)),
}
