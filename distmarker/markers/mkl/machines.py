"""Fits kernel machines to Gram matrices, each as one task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.gram import Gram
from distmarker.markers.mkl import svm
from distmarker.markers.mkl.kernels import NAMES
from distmarker.markers.products import Products
from distmarker.markers.shares import slabs
from distmarker.markers.split import Split
from distmarker.store.folder import Folder

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Options:
    """How many of each modality's kernels to mix, and the settings that the machines read."""

    kernels: int
    c: float | None
    norm: float | None
    seed: int


@dataclass(frozen=True)
class Task:
    """One machine to fit, and where it goes."""

    grams: list[Gram]
    split: Split
    scratch: Folder


def machine_bytes(split: Split, modalities: int, learned_weights: bool) -> int:
    """The most that `fit_machine` holds. libsvm's cache of the kernel is part of it."""
    scans, training = len(split.rows), len(split.y)
    stacks = 2 * len(NAMES) * modalities if learned_weights else 0
    numbers = scans**2 + scans * training * (modalities + 1) + training**2 * (modalities + 7 + stacks)
    return 8 * numbers + 2**22


def fit_machine(options: Options, task: Task) -> None:
    """Save `machine`: its fields, its `raw` and `held_out` outputs, and the training scans' `norms`."""
    split = task.split
    products = [Products.adjusted(gram.load(), split.design, split.training) for gram in task.grams]
    machine, held_out = svm.fit(
        [part.take(split.training) for part in products],
        split.y,
        split.inner_folds(svm.INNER_FOLDS, options.seed),
        options.kernels,
        options.c,
        options.norm,
        split.numeric,
    )
    raw = [
        machine.decide([part.take(rows) for part in products])
        for rows in slabs(len(split.rows), _ROWS_AT_ONCE)
    ]
    outputs = {"raw": np.concatenate(raw), "held_out": held_out}
    task.scratch.save(
        "machine", asdict(machine) | outputs | {"norms": [part.column_norms for part in products]}
    )


def fit_machines(runner: Runner, tasks: Sequence[Task], options: Options) -> None:
    """Fit the machines that are not saved yet, on the largest workers if need be."""
    waiting = [task for task in tasks if not task.scratch.exists("machine.npz")]
    large = any(machine_bytes(t.split, len(t.grams), bool(options.norm)) > runner.memory for t in waiting)
    list(runner.map(partial(fit_machine, options), waiting, label="Fitting the SVM", large=large))
