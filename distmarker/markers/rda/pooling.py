"""Pools the learners of one or more modalities. H stays on the workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.markers import link
from distmarker.markers.rda import pooling_ridge
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.rda.learners import Learners
from distmarker.markers.shares import divide_up, slabs
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder

PARTS = 8
PIECE = 1024
"""The most learners (dual) or subjects (primal) whose outputs a task holds at once."""


@dataclass(frozen=True)
class Outputs:
    """The address of H for one ridge: bundles of learners, on the rows that they are pooled on."""

    bundles: list[tuple[Folder, str]]
    learners: int
    training: np.ndarray
    rows: np.ndarray
    share: slice | None = None
    """The part of `rows` that one task of a primal problem takes."""

    @property
    def dual(self) -> bool:
        """Whether the ridge is solved in its dual form."""
        return pooling_ridge.is_dual(self.learners, len(self.rows))

    def centred(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each bundle's outputs on every row of the split, less their training means, and those means."""
        for folder, name in self.bundles:
            h = folder.load(name)["h"].astype(float)
            centres = h[:, self.training].mean(1)
            yield h - centres[:, None], centres

    def pieces(self) -> Iterator[np.ndarray]:
        """H as `pooling_ridge` takes it."""
        if self.dual:
            return (h[:, self.rows] for h, _ in self.centred())
        rows = self.rows[self.share or slice(None)]
        stretches = slabs(len(rows), PIECE)
        return (np.concatenate([h[:, rows[part]] for h, _ in self.centred()]) for part in stretches)

    def parts(self) -> list["Outputs"]:
        """The shares of H whose products are separate tasks."""
        if self.dual:
            learners_each = max(self.learners // PARTS, PIECE)
            step = divide_up(learners_each * len(self.bundles), self.learners)
            return [replace(self, bundles=self.bundles[part]) for part in slabs(len(self.bundles), step)]
        step = PIECE * divide_up(len(self.rows), PIECE * PARTS)
        return [replace(self, share=part) for part in slabs(len(self.rows), step)]


def ridge_bytes(side: int) -> int:
    """The most that forming and solving a system of this side holds."""
    return 32 * side * (side + PIECE) + 2**24


def _mean(outputs: Outputs) -> Arrays:
    sums, centres = zip(*((h.sum(0), centres) for h, centres in outputs.centred()), strict=True)
    return {"mean": np.sum(sums, 0) / outputs.learners, "centres": np.concatenate(centres)}


def _product(outputs: Outputs) -> Arrays:
    return {"product": pooling_ridge.product(outputs.pieces(), outputs.dual)}


def _solve(scratch: Folder, penalty: float, relative: bool, task: tuple[int, Outputs, np.ndarray]) -> Arrays:
    k, outputs, target = task
    total = sum(scratch.load(f"product-{k}-{part}")["product"] for part in range(len(outputs.parts())))
    assert isinstance(total, np.ndarray)
    penalty *= np.trace(total) / len(target) + 1e-12 if relative else 1
    weights, left_out = pooling_ridge.solve(total, outputs.pieces, target, penalty, outputs.dual)
    start, fitted = 0, 0.0
    for h, _ in outputs.centred():
        fitted, start = fitted + weights[start : start + len(h)] @ h, start + len(h)
    return {"weights": weights, "left_out": left_out, "fitted": np.asarray(fitted)}


def solve_ridges(
    runner: Runner,
    problems: list[tuple[Outputs, np.ndarray]],
    penalty: float,
    relative: bool,
    scratch: Folder,
) -> list[Arrays]:
    """Solve each (H, target): `weights`, `left_out` on its rows, and `fitted` on all rows of the split."""
    parts = {
        f"product-{k}-{i}": part for k, (h, _) in enumerate(problems) for i, part in enumerate(h.parts())
    }
    large = any(ridge_bytes(min(h.learners, len(h.rows))) > runner.memory for h, _ in problems)
    runner.save(_product, parts, scratch, label="Summing the ridge's products", large=large)
    tasks = {f"ridge-{k}": (k, *problem) for k, problem in enumerate(problems)}
    runner.save(
        partial(_solve, scratch, penalty, relative), tasks, scratch, label="Solving the ridge", large=large
    )
    return [scratch.load(name) for name in tasks]


@dataclass(frozen=True)
class Pooled:
    """The raw marker is `intercept` plus each modality's `weights` times what its autoencoders give."""

    weights: list[Arrays]
    """Each modality's `weights` of its learners' outputs and, once blended, of its `cover`'s hidden units."""
    intercept: float
    raw: np.ndarray
    held_out: np.ndarray | None
    """The training rows' raw marker from learners that did not see them, if there are such."""


def _own(learners: Learners, k: int, per_block: int, split: Split, holdout: Holdout) -> Outputs:
    numbers = [number for number, (owner, _) in enumerate(learners.ensemble.bundles) if owner == k]
    count = learners.ensemble.per_tessellation * per_block
    rows = split.training[holdout.pools[k]]
    return Outputs([(learners.outputs, str(number)) for number in numbers], count, split.training, rows)


def _mean_weights(means: np.ndarray, split: Split) -> np.ndarray:
    """Positive weights of the modalities' mean outputs (rows, modalities), on the labels' scale."""
    mixing = link.regress(means, split.y, np.full(means.shape[1], 0.05), split.numeric)[1:]
    mixed = means @ mixing - (means @ mixing).mean()
    return mixing * max(mixed @ split.y / (mixed @ mixed + 1e-12), 0.05)


def pool(
    runner: Runner,
    modalities: Sequence[Learners],
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
    scratch: Folder,
) -> Pooled:
    """Fit a ridge for each tessellation, on what the learners' mean leaves, and average them."""
    count, owner = len(holdout.pools), holdout.pools.argmax(0)
    own = [
        [_own(each, k, settings.learners_per_block, split, holdout) for each in modalities]
        for k in range(count)
    ]
    tasks = {f"mean-{k}-{m}": outputs for k, row in enumerate(own) for m, outputs in enumerate(row)}
    runner.save(_mean, tasks, scratch)
    saved = [[scratch.load(f"mean-{k}-{m}") for m in range(len(modalities))] for k in range(count)]
    means = np.array([[part["mean"] for part in row] for row in saved]).transpose(0, 2, 1)
    if not np.isfinite(means).all():
        raise UserError("Training diverged. Lower --pretraining-rate or --tuning-rate.")
    to_mean, pooled_means = settings.shrink == "mean", means[owner, split.training]
    mixing = _mean_weights(pooled_means, split) if to_mean else np.zeros(len(modalities))
    held_out = split.y.mean() + pooled_means @ mixing
    joined = [
        replace(
            row[0], bundles=[b for part in row for b in part.bundles], learners=sum(p.learners for p in row)
        )
        for row in own
    ]
    problems = [
        (outputs, (split.y - held_out)[rows]) for outputs, rows in zip(joined, holdout.pools, strict=True)
    ]
    solved = solve_ridges(runner, problems, settings.penalty, to_mean, scratch)
    for rows, solution in zip(holdout.pools, solved, strict=True):
        held_out[rows] += solution["left_out"]
    sizes = np.array([outputs.learners for outputs in own[0]])
    by_modality = np.split(np.array([solution["weights"] for solution in solved]), np.cumsum(sizes)[:-1], 1)
    weights = [
        (part + share).ravel() / count for part, share in zip(by_modality, mixing / sizes, strict=True)
    ]
    centres = np.concatenate([row[m]["centres"] for m in range(len(modalities)) for row in saved])
    raw = split.y.mean() + means.mean(0) @ mixing + np.mean([solution["fitted"] for solution in solved], 0)
    intercept = float(split.y.mean() - np.concatenate(weights) @ centres)
    stored = [{"weights": each} for each in weights]
    return Pooled(stored, intercept, raw, held_out if settings.holdout_folds else None)
