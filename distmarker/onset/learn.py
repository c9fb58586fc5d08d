"""From a table's numbers to a model, with or without held-out assessment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distmarker.onset.data import Data
from distmarker.onset.learner import Learner
from distmarker.onset.outcomes import Assessed, Learned
from distmarker.onset.refits import Sparse
from distmarker.onset.sample import deal
from distmarker.onset.tasks import Job, together
from distmarker.settings.onset import KernelSearchSettings


def held_out_folds(data: Data, settings: KernelSearchSettings, folds: int) -> np.ndarray:
    """Each row's fold, or −1 if it is never held out. A split reports on one fifth only."""
    rng = np.random.default_rng([settings.seed, 3])
    if settings.resolved().selection == "split":
        return np.where(deal(data.groups, 5, rng) == 0, 0, -1)
    return deal(data.groups, folds, rng)


def _sparse(data: Data, settings: KernelSearchSettings, device: str) -> Sparse | None:
    """The whole table decides for its folds too, so that they assess the kind of model that is kept."""
    return Sparse(settings.inducing_points, settings.seed, device) if data.is_large else None


def learn(data: Data, settings: KernelSearchSettings, device: str = "cpu") -> Job[Learned]:
    """The final model alone. `device` is that of the tasks that ask for a GPU."""
    split = settings.resolved().selection == "split"
    searched = data.take(held_out_folds(data, settings, 5) < 0) if split else data
    learner = Learner("final", searched, settings, _sparse(data, settings, device))
    yield from learner.choose()
    return (yield from learner.finish(data))


def learn_and_assess(
    data: Data,
    settings: KernelSearchSettings,
    fold_of: np.ndarray,
    horizons: Sequence[float] = (),
    device: str = "cpu",
) -> Job[tuple[Learned, list[Assessed]]]:
    """The same final model as `learn`, and each fold's forecasts by models that never saw it."""
    sparse = _sparse(data, settings, device)
    learners = [
        Learner(f"fold {k}", data.take(fold_of != k), settings, sparse) for k in range(fold_of.max() + 1)
    ]

    def assess(fold: int) -> Job[Any]:
        yield from learners[fold].choose()
        return (yield from learners[fold].assess(data.take(fold_of == fold), horizons))

    if settings.resolved().selection == "split":  # The one search also gives the final kernel.
        assessed = yield from assess(0)
        return (yield from learners[0].finish(data)), [assessed]
    learned, *folds = yield from together([learn(data, settings, device), *map(assess, range(len(learners)))])
    return learned, folds
