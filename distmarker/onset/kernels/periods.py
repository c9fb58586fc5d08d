"""A starting frequency for a periodic kernel, whose likelihood has too many peaks to climb blindly."""

import numpy as np

from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Expression, Term

FEWEST_CYCLES = 2
MOST_CYCLES = 64


def strongest_frequency(
    x: np.ndarray, signal: np.ndarray, envelope: np.ndarray | None = None
) -> tuple[float, float] | None:
    """The periodogram's peak as (power, log frequency), or None if x (rows,) has too few values.

    `envelope` (rows, rows) is the kernel that the periodic one would multiply.
    """
    most = min(MOST_CYCLES, len(np.unique(x)) / 4)
    if most <= FEWEST_CYCLES + 1:
        return None
    frequencies = np.arange(FEWEST_CYCLES, most, 0.2) / np.ptp(x)
    signal = signal - np.polyval(np.polyfit(x, signal, 1), x)
    angles = np.outer(x.astype(np.float32), (2 * np.pi * frequencies).astype(np.float32))
    power = np.zeros(len(frequencies))
    for wave in (np.cos(angles), np.sin(angles)):
        if envelope is None:
            power += np.square(signal.astype(np.float32) @ wave)
        else:
            weighted = wave * signal[:, None]
            power += np.einsum("if,if->f", envelope @ weighted, weighted)
    return float(power.max()), float(np.log(frequencies[power.argmax()]))


def tune_periods(expression: Expression, x: np.ndarray, y: np.ndarray) -> Expression:
    """The expression with each periodic kernel started at the target's peak along its features."""
    tuned = expression.at(expression.vector())
    for term in tuned.terms:
        for base in (base for base in term.factors if base.family == "PER" and not base.shared):
            others = Expression((Term(tuple(other for other in term.factors if other is not base)),))
            envelope = Covariance(others, x, x).matrix.numpy() if len(term.factors) > 1 else None
            for place, feature in enumerate(base.features):
                if peak := strongest_frequency(x[:, feature], y, envelope):
                    base.values[1, place] = peak[1]
    return tuned
