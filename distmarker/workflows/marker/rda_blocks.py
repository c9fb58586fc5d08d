"""Learns τ from the training scans, draws the blocks, and regroups their voxels for training."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.machine import cores
from distmarker.errors import UserError
from distmarker.markers import moments
from distmarker.markers.split import Split
from distmarker.rda import blocks, tau
from distmarker.rda.ensemble import Ensemble
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB, Matrix, Voxels
from distmarker.workflows.marker.prepare import Prepared
from distmarker.workflows.marker.scans import Gathering, Scans, divide, slabs, span_height

SURVEY_SLAB = 2 * SLAB
_REGROUPED_BYTES = 2**26


@dataclass(frozen=True)
class Holdout:
    """Which training rows (tessellations, rows) each tessellation learns from, and is pooled on."""

    learns: np.ndarray
    pools: np.ndarray

    @classmethod
    def of(cls, split: Split, settings: MarkerSettings) -> "Holdout":
        """One tessellation per inner fold; or, with no folds, one that learns and pools on all rows."""
        if not settings.holdout_folds:
            everyone = np.ones((1, len(split.y)), bool)
            return cls(everyone, everyone)
        folds = split.inner_folds(settings.holdout_folds, settings.seed)
        held = folds == np.unique(folds)[:, None]
        if any(len(np.unique(split.y[~rows])) < 2 for rows in held):
            raise UserError("One group of related scans holds all the controls or all the cases.")
        return cls(~held, held)


def _survey(design: np.ndarray, y: np.ndarray, learns: np.ndarray, kind: str, scans: Scans) -> Arrays:
    sums = moments.weighted_sums(moments.residuals(scans.batches, design), tau.weightings(y, learns))
    counts = np.stack([learns[:, y == 0].sum(1), learns[:, y == 1].sum(1)], 1)
    return {"scores": tau.separation(sums, kind, counts)}


def _scores(
    runner: Runner,
    prepared: Prepared,
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
    scratch: Folder,
) -> np.ndarray:
    scans = prepared.scans.take(split.training)
    tasks = {str(slab.start): scans.slab(slab) for slab in slabs(scans.width, SURVEY_SLAB)}
    survey = partial(_survey, split.design[split.training], split.y, holdout.learns, settings.tau)
    runner.save(survey, tasks, scratch, label=f"Weighing voxels of {prepared.name}")
    return np.concatenate([scratch.load(name)["scores"] for name in tasks], 1)


def _draw(
    prepared: Prepared, ensemble: Ensemble, settings: MarkerSettings, weights: np.ndarray, k: int
) -> np.ndarray:
    common = weights, ensemble.per_tessellation, ensemble.size, np.random.default_rng([settings.seed, 4, k])
    if settings.layout != "local":
        return (blocks.disjoint if settings.layout == "disjoint" else blocks.overlapping)(*common)
    if prepared.grid is None:
        return blocks.local(*common, np.arange(len(weights)), np.array([ensemble.size]))
    columns = np.full(prepared.grid.shape, -1, np.int32)
    columns.flat[prepared.voxels] = np.arange(len(weights))
    return blocks.local(*common, columns, (settings.cube / 2 / prepared.grid.spacing).astype(int))


def draw_blocks(
    runner: Runner,
    prepared: Prepared,
    split: Split,
    holdout: Holdout,
    ensemble: Ensemble,
    settings: MarkerSettings,
    scratch: Folder,
) -> Arrays:
    """The blocks (B, size) of every tessellation, and their mean τ."""
    if prepared.prior is not None or settings.tau == "uniform":
        fixed = np.ones(prepared.scans.width, np.float32) if prepared.prior is None else prepared.prior
        if not fixed.any():
            raise UserError(f"The prior {settings.prior} is zero throughout the training scans' mask.")
        taus = [fixed / fixed.sum()] * ensemble.tessellations
    else:
        scores = _scores(runner, prepared, split, holdout, settings, scratch)
        taus = [tau.distribution(row, settings.focus) for row in scores]
    with ThreadPoolExecutor(cores()) as pool:
        drawn = list(pool.map(partial(_draw, prepared, ensemble, settings), taus, range(len(taus))))
    return {"blocks": np.concatenate(drawn).astype(np.int32), "tau": np.mean(taus, 0)}


def regrouped_matrix(values: Voxels, voxels: int, ensemble: Ensemble, folder: Folder) -> Matrix:
    """The scratch array with the cohort's rows, and one column of chunks for each bundle."""
    width = ensemble.per_bundle * ensemble.size
    total = len(ensemble.bundles) * width
    height = span_height(values, voxels, _REGROUPED_BYTES // (4 * total))
    return Matrix(folder, (values.shape[0], total), (height, width))


def _regroup(columns: np.ndarray, target: Matrix, scans: Scans) -> None:
    height, gather = target.chunks[0], Gathering(columns)
    rows = np.zeros((height, len(columns)), np.float32)
    for span, tile in replace(scans, divisors=None).tiles():
        for place, scan in enumerate(tile, span.start):
            row = rows[scans.rows[place] % height][None]
            gather(scan[None], row)
            if scans.divisors is not None:
                divide(row, scans.divisors[place : place + 1])
    target.write(int(scans.rows[0]) // height * height, 0, rows)


def regroup(
    runner: Runner, prepared: Prepared, ensemble: Ensemble, drawn: np.ndarray, scratch: Folder
) -> Matrix:
    """Copy the blocks' scaled voxels once, so that a bundle reads its own and no others."""
    scans = prepared.scans
    target = regrouped_matrix(scans.values, scans.width, ensemble, scratch)
    tasks = {str(span.start): scans.take(span) for span in scans.spans(target.chunks[0])}
    copy = partial(_regroup, ensemble.bundled(drawn).astype(np.int32), target)
    runner.save(copy, tasks, scratch / "done", label=f"Gathering blocks of {prepared.name}")
    return target
