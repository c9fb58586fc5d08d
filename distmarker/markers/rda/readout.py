"""A ridge on the cover's hidden units, with the penalty that does best on the inner folds.

The units saw no label, so the same ones serve every fold. They stay on the workers.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation.covariates import least_squares
from distmarker.markers.rda.cover import Cover
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.shares import divide_up
from distmarker.markers.split import Split
from distmarker.store.folder import Arrays, Folder

PENALTIES = np.logspace(-3, 3, 13)
"""In units of the Gram matrix's mean diagonal."""
PANEL = 2048
"""The most subjects in one ridge. More are dealt into panels, whose ridges are averaged."""


@dataclass(frozen=True)
class Readout:
    """The output is `intercept` plus `weights` times the hidden units."""

    weights: np.ndarray
    intercept: float
    raw: np.ndarray
    held_out: np.ndarray


def _adjusted(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    return values - design @ (least_squares(design) @ values)


def duals(gram: np.ndarray, y: np.ndarray, design: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The dual weights (penalties, rows) of ridges in which the design's columns go unpenalised.

    The voxels were adjusted on all training rows. Without this second adjustment, a fold's held-out rows
    would be predicted to mirror its other rows.
    """
    values, vectors = np.linalg.eigh(_adjusted(_adjusted(gram, design).T, design))
    rotated = vectors.T @ _adjusted(y, design)
    return _adjusted(vectors @ (rotated[:, None] / (np.maximum(values, 0)[:, None] + penalties)), design).T


@dataclass(frozen=True)
class _Job:
    cover: Cover
    split: Split
    holdout: Holdout
    scratch: Folder

    @property
    def panels(self) -> list[np.ndarray]:
        """Places among the training rows. Each panel gets its share of every fold and of the target."""
        order = np.lexsort((self.split.y, self.holdout.pools.argmax(0)))
        count = divide_up(len(order), PANEL)
        return [order[first::count] for first in range(count)]

    @property
    def fits(self) -> np.ndarray:
        """The training rows (fits, rows) of each inner fold's fit, and then of the final one."""
        return np.vstack([self.holdout.learns, np.ones(len(self.split.y), bool)])


def _gram(job: _Job, panel: int) -> Arrays:
    rows = job.split.training[job.panels[panel]]
    total = np.zeros((len(rows), len(rows)))
    for name in job.cover.names:
        units = job.cover.hidden.load(name, "units")["units"].take(rows, 1)
        total += units.T @ units
    return {"gram": total}


def _solve(job: _Job, task: tuple[int, int]) -> Arrays:
    panel, fit = task
    gram, places = job.scratch.load(f"gram-{panel}")["gram"], job.panels[panel]
    own, found = job.fits[fit, places], np.zeros((len(PENALTIES), len(places)))
    y, design = job.split.y[places[own]], job.split.design[job.split.training[places[own]]]
    found[:, own] = duals(gram[np.ix_(own, own)], y, design, PENALTIES * (gram.diagonal().mean() or 1))
    return {"duals": found}


def _gather_duals(job: _Job, fit: int) -> Arrays:
    found, panels = np.zeros((len(PENALTIES), len(job.split.y))), job.panels
    for panel, places in enumerate(panels):
        found[:, places] = job.scratch.load(f"solved-{panel}-{fit}")["duals"] / len(panels)
    return {"duals": found}


def _apply(job: _Job, name: str) -> Arrays:
    """One bundle's weights under each penalty, and its share of the outputs."""
    saved = job.cover.hidden.load(name)
    units = saved["units"].astype(float)
    training = units[:, job.split.training]
    *folds, weights = (job.scratch.load(f"duals-{fit}")["duals"] @ training.T for fit in range(len(job.fits)))
    held_out = np.empty((len(PENALTIES), len(job.split.y)))
    for rows, own in zip(job.holdout.pools, folds, strict=True):
        held_out[:, rows] = own @ training[:, rows]
    offsets = weights @ saved["centres"]
    return {"weights": weights, "offsets": offsets, "raw": weights @ units, "held_out": held_out}


def read_out(runner: Runner, cover: Cover, split: Split, holdout: Holdout, scratch: Folder) -> Readout:
    """Fit every penalty on every fold, and keep the one whose held-out error is least."""
    job = _Job(cover, split, holdout, scratch)
    panels, fits, label = range(len(job.panels)), range(len(job.fits)), "Pooling the cover"
    runner.save(partial(_gram, job), {f"gram-{p}": p for p in panels}, scratch, label=label)
    runner.save(partial(_solve, job), {f"solved-{p}-{f}": (p, f) for p in panels for f in fits}, scratch)
    runner.save(partial(_gather_duals, job), {f"duals-{f}": f for f in fits}, scratch)
    runner.save(partial(_apply, job), {name: name for name in cover.names}, scratch)

    def total(key: str) -> np.ndarray:
        return sum((scratch.load(name, key)[key] for name in cover.names), np.zeros(()))

    held_out = total("held_out")
    best = np.square(held_out - _adjusted(split.y, split.design[split.training])).sum(1).argmin()
    weights = np.concatenate([scratch.load(name, "weights")["weights"][best] for name in cover.names])
    return Readout(weights, -total("offsets")[best], total("raw")[best], held_out[best])
