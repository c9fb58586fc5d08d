"""Trains a sparse variational process: its kernel on small batches, and then its posterior on every row."""

import gpytorch
import numpy as np
import torch
from scipy.linalg.lapack import dpstrf
from torch import Tensor

from distmarker.onset.fit import prior, step_sizes
from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.evidence import CONSTANT, noise_variance
from distmarker.onset.likelihoods.likelihood import Calibration
from distmarker.onset.sample import Sample, some_subjects
from distmarker.onset.sparse.posterior import BATCH_ROWS, Inducing, SparsePosterior
from distmarker.onset.sparse.process import CensoredNormal, SparseProcess

_STEPS, _SETTLING_STEPS = 120, 4
_RATE, _NATURAL_RATE = 0.2, 0.2
"""Adam's first step, in the units of `step_sizes`; and the share of the posterior that each batch renews."""
_CALIBRATION_ROWS = 2000


def _first_points(start: Expression, sample: Sample, most: int, rng: np.random.Generator) -> np.ndarray:
    """Random rows; fewer than `most` where the kernel has a low rank, as a linear or additive one has."""
    x = np.unique(sample.at_most(most, rng).x, axis=0)
    covariance = Covariance(start, x, x, CONSTANT).matrix.numpy()
    _, pivots, rank, _ = dpstrf(covariance, tol=1e-5 * noise_variance(start))
    return x[pivots[: 2 * rank + 8] - 1]


class _Training:
    def __init__(self, start: Expression, points: np.ndarray, sample: Sample, device: str) -> None:
        event = np.ones(len(sample), bool) if sample.event is None else sample.event
        self._x, self._y, self._event = (torch.tensor(a, device=device) for a in (sample.x, sample.y, event))
        self._process = SparseProcess(start, torch.tensor(points)).double().to(device)
        self._likelihood = CensoredNormal(self._process.kernel).double().to(device)
        self._prior = [torch.tensor(part, device=device) for part in prior(start)]
        self._steps = torch.tensor(step_sizes(start, len(sample)), device=device)
        self._steps[0] = 0.5  # The search saw few rows, so its noise may be far from this table's.

    def _bound(self, batch: np.ndarray, rows: int) -> Tensor:
        """The lower bound per row, for a batch that stands for this many rows."""
        bound = gpytorch.mlls.VariationalELBO(self._likelihood, self._process, rows)
        places = torch.tensor(batch, device=self._x.device)
        return bound(self._process(self._x[places]), self._y[places], event=self._event[places])

    def fit_kernel(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Adam on the kernel and the points, beside natural gradients on the posterior."""
        process, (centre, precision) = self._process, self._prior
        vector = process.kernel.vector
        natural = gpytorch.optim.NGD(process.variational_parameters(), len(rows), _NATURAL_RATE)
        groups: list[dict] = [
            {"params": [vector]},
            {"params": [process.variational_strategy.inducing_points], "lr": 0.05},
        ]
        adam = torch.optim.Adam(groups, _RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, _STEPS)
        for step in range(-_SETTLING_STEPS, _STEPS):
            process.zero_grad()
            surprise = (vector - centre) @ precision @ (vector - centre) / (2 * len(rows))
            batch = rng.choice(rows, min(BATCH_ROWS, len(rows)), replace=False)
            (surprise - self._bound(batch, len(rows))).backward()
            natural.param_groups[0]["lr"] = max(_NATURAL_RATE, 1 / (step + _SETTLING_STEPS + 1))
            natural.step()
            if step >= 0:
                before = vector.detach().clone()
                adam.step()
                schedule.step()
                vector.data = before.lerp(vector.detach(), self._steps)
        for parameter in process.hyperparameters():
            parameter.requires_grad_(False)

    def fit_posterior(self, rows: np.ndarray) -> tuple[Expression, Inducing]:
        """One whole natural step on these rows. Without censoring, it lands on the best posterior."""
        process, total = self._process, 0.0
        process.zero_grad()
        for batch in np.array_split(rows, -(-len(rows) // (2 * BATCH_ROWS))):
            bound = self._bound(batch, len(rows)) * len(batch)
            (-bound / len(rows)).backward()
            total += bound.item()
        gpytorch.optim.NGD(process.variational_parameters(), len(rows), 1.0).step()
        process.zero_grad()
        strategy = process.variational_strategy
        values = strategy._variational_distribution()
        parts = (strategy.inducing_points, values.mean, values.covariance_matrix)
        points, mean, covariance = (part.detach().cpu().numpy() for part in parts)
        return process.kernel.expression(), Inducing(points, mean, covariance, total)


def train(
    start: Expression, sample: Sample, points: int, seed: int, device: str
) -> tuple[Expression, Inducing, Calibration]:
    """The fitted kernel, its posterior, and their calibration.

    The calibration comes from some subjects who join only for the last step.
    """
    rng = np.random.default_rng([seed, 6])
    training = _Training(start, _first_points(start, sample, points, rng), sample, device)
    held = some_subjects(sample.groups, min(_CALIBRATION_ROWS, len(sample) // 5), rng)
    training.fit_kernel(np.flatnonzero(~held), rng)
    posterior, unseen = SparsePosterior(*training.fit_posterior(np.flatnonzero(~held))), sample.take(held)
    errors, variances = unseen.y - posterior.mean(unseen.x), posterior.variance(unseen.x)
    return *training.fit_posterior(np.arange(len(sample))), unseen.likelihood().calibrate(errors, variances)
