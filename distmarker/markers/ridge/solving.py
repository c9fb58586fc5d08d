"""Solves ridges, each as one task: from the Gram matrix, or from the scans if they are narrow."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from distmarker.cluster import Runner
from distmarker.markers.gram import Gram
from distmarker.markers.preparation.covariates import least_squares
from distmarker.markers.products import Products
from distmarker.markers.ridge import path
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split
from distmarker.store.folder import Folder

STAGE = "Solving the ridge"


@dataclass(frozen=True)
class Task:
    """One ridge to solve, and where its solution goes."""

    source: Gram | Scans
    split: Split
    scratch: Folder


def is_narrow(scans: Scans, split: Split) -> bool:
    """Whether the scans are smaller than their Gram matrix."""
    return scans.width < len(split.y)


def solving_bytes(split: Split, voxels: int) -> int:
    """The most that one solve holds: a few copies of the smaller of the scans and their Gram matrix."""
    rows = len(split.rows)
    return 8 * rows * (7 * (voxels if voxels < len(split.y) else rows) + 4 * len(path.PENALTIES)) + 2**22


def _solve(task: Task) -> None:
    split, training = task.split, task.split.training
    design = split.design[training]
    if isinstance(task.source, Gram):
        inner = Products.adjusted(task.source.load(), split.design, training).inner
        solution = path.solve(path.Spectrum.of_gram(inner[training]), design, split.y, split.groups)
        raw = inner @ solution.coefficients
    else:
        x = task.source.read().astype(float)
        x -= split.design @ (least_squares(design) @ x[training])
        solution = path.solve(path.Spectrum.of_scans(x[training]), design, split.y, split.groups)
        raw = x @ (solution.coefficients @ x[training])
    task.scratch.save("ridge", asdict(solution) | {"raw": raw})


def solve_ridges(runner: Runner, tasks: Sequence[Task]) -> None:
    """Save `ridge` for each task that lacks it: the solution's fields, and the `raw` output on every row."""
    waiting = [task for task in tasks if not task.scratch.exists("ridge.npz")]
    widths = (task.source.scans if isinstance(task.source, Gram) else task.source.width for task in waiting)
    large = any(
        solving_bytes(t.split, width) > runner.memory for t, width in zip(waiting, widths, strict=True)
    )
    list(runner.map(_solve, waiting, label=STAGE, large=large))
