"""Learns the transform of time, once for all the kernels of a search."""

from dataclasses import asdict, replace

import numpy as np
from scipy.optimize import minimize

from distmarker.onset.data import Data
from distmarker.onset.fit import BLOCK_ROWS, climb
from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.notation import parse
from distmarker.onset.likelihoods.evidence import CONSTANT, noise_variance
from distmarker.onset.likelihoods.time_scale import TimeScale
from distmarker.onset.preparation import Preparation, target_centre_and_scale
from distmarker.onset.sample import Sample

_KERNEL = "LIN + MAT52"
_ROUNDS = 2
_PRIOR_SD_OF_MEAN, _PRIOR_SD_OF_GAP = 0.5, 0.3
_POWERS = (-1.0, 2.0)


def _on_scale(rows: Sample, time: TimeScale) -> tuple[Sample, float]:
    """Rows of plain times on a standardised scale, and what that adds to their log likelihood."""
    transformed = time.transform(rows.y)
    centre, scale = target_centre_and_scale(transformed, rows.event)
    stretch = float((time.log_slope(rows.y) - np.log(scale))[rows.event].sum())
    return replace(rows, y=(transformed - centre) / scale), stretch


def _best_powers(rows: Sample, start: TimeScale, kernel: Expression) -> TimeScale:
    blocks = replace(rows, y=np.arange(len(rows))).blocks(BLOCK_ROWS)  # Their `y` finds them in `rows`.
    parts = [(b.y, Covariance(kernel, b.x, b.x, CONSTANT).matrix) for b in blocks]
    usual = TimeScale(start.reference).early

    def loss(powers: np.ndarray) -> float:
        scaled, evidence = _on_scale(rows, TimeScale(start.reference, *powers))
        for places, covariance in parts:
            likelihood = scaled.take(places).likelihood()
            evidence += likelihood.condition(covariance, noise_variance(kernel))[0]
        surprise = ((powers.mean() - usual) / _PRIOR_SD_OF_MEAN, np.ptp(powers) / _PRIOR_SD_OF_GAP)
        return float(np.square(surprise).sum() / 2 - evidence * rows.units / len(rows))

    options = {"initial_tr_radius": 0.2, "final_tr_radius": 0.02}
    found = minimize(loss, [start.early, start.late], method="COBYQA", bounds=[_POWERS] * 2, options=options)
    return TimeScale(start.reference, *found.x.round(3).tolist())


def learn_time_scale(data: Data) -> dict[str, float]:
    """The fields of the `TimeScale` with the highest posterior, under a kernel that can take any shape.

    The kernel's parameters and the powers are fitted in turn. With the target standardised, each hardly
    depends on the other.
    """
    assert data.event is not None
    time, kernel = TimeScale.around(data.y, data.event), parse(_KERNEL, data.names)
    rows = replace(Preparation.learn(data).sample(data), y=data.y)
    for _ in range(_ROUNDS):
        kernel = climb(kernel, _on_scale(rows, time)[0])[0]
        time = _best_powers(rows, time, kernel)
    return asdict(time)
