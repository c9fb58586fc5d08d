"""Fits kernel machines to Gram matrices on a worker, and copies their support scans into a model."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers import moments
from distmarker.markers.split import Split
from distmarker.mkl import svm
from distmarker.mkl.kernels import NAMES, Products
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB, Matrix
from distmarker.workflows.marker.gram import Gram
from distmarker.workflows.marker.scans import Scans, slabs

SUPPORT_ROWS = 64


@dataclass(frozen=True)
class Problem:
    """One machine to fit: MKL, or the linear SVM that it is compared with."""

    grams: list[Gram]
    split: Split
    settings: MarkerSettings
    linear: bool = False


def machine_bytes(scans: int, training: int, modalities: int, learned_weights: bool) -> int:
    """The most that `fit_machine` holds. libsvm's cache of the kernel is part of it."""
    stacks = 2 * len(NAMES) * modalities if learned_weights else 0
    return (
        8 * (scans**2 + scans * training * (modalities + 1) + training**2 * (modalities + 7 + stacks)) + 2**22
    )


def fit_machine(problem: Problem) -> Arrays:
    """The machine's fields, its `raw` output on every row, its `held_out` outputs and the scans' `norms`."""
    split, settings = problem.split, problem.settings
    products = [Products.adjusted(gram.load(), split.design, split.training) for gram in problem.grams]
    machine, held_out = svm.fit(
        [part.take(split.training) for part in products],
        split.y,
        split.inner_folds(svm.INNER_FOLDS, settings.seed),
        1 if problem.linear else len(NAMES),
        settings.svm_c,
        None if problem.linear else settings.norm,
    )
    raw = [machine.decide([part.take(rows) for part in products]) for rows in slabs(len(split.rows), 256)]
    norms = np.array([part.column_norms for part in products])
    return asdict(machine) | {"raw": np.concatenate(raw), "held_out": held_out, "norms": norms}


def fit_machines(runner: Runner, problems: dict[str, Problem], folder: Folder) -> None:
    """Save each problem's `fit_machine` under its name, on the largest workers if need be."""
    sizes = (
        machine_bytes(len(p.split.rows), len(p.split.y), len(p.grams), bool(p.settings.norm))
        for p in problems.values()
    )
    runner.save(
        fit_machine, problems, folder, label="Fitting the SVM", large=max(sizes, default=0) > runner.memory
    )


def support_matrices(folder: Folder, support: int, columns: int, voxels: int) -> tuple[Matrix, Matrix]:
    """A model's adjusted support scans, and the slopes that adjust a scan."""
    width = min(SLAB, voxels)
    scans = Matrix(folder / "support", (support, voxels), (min(SUPPORT_ROWS, support), width))
    return scans, Matrix(folder / "slopes", (columns, voxels), (columns, width))


def _export(
    folder: Folder, design: np.ndarray, support: np.ndarray, voxels: int, task: tuple[int, Scans]
) -> None:
    start, scans = task
    stored, stored_slopes = support_matrices(folder, len(support), design.shape[1], voxels)
    slopes = moments.slopes(scans.batches(), design)
    stored_slopes.write(0, start, slopes)
    for part in slabs(len(support), 8 * stored.chunks[0]):
        rows = support[part]
        stored.write(part.start, start, moments.residual(scans.take(rows).read(), design[rows], slopes))


def export_support(
    runner: Runner,
    name: str,
    scans: Scans,
    design: np.ndarray,
    support: np.ndarray,
    folder: Folder,
    scratch: Folder,
) -> None:
    """Copy what scoring needs of the training scans, so that the model outlives the cohort."""
    tasks = {str(slab.start): (slab.start, scans.slab(slab)) for slab in slabs(scans.width, SLAB)}
    runner.save(
        partial(_export, folder, design, support, scans.width), tasks, scratch, label=f"Saving {name}"
    )
    for matrix in support_matrices(folder, len(support), design.shape[1], scans.width):
        matrix.describe(("row", "voxel"))
