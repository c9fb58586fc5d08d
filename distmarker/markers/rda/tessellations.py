"""Learns τ from the training scans, and draws each tessellation's blocks from it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.machine import cores
from distmarker.errors import UserError
from distmarker.markers import moments
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda import blocks, tau
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.rda.holdout import Holdout
from distmarker.markers.scans import Scans
from distmarker.markers.shares import slabs
from distmarker.markers.split import Split
from distmarker.markers.streams import Stream, stream
from distmarker.settings.markers import MarkerSettings
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB

SURVEY_SLAB = 2 * SLAB


def _survey(design: np.ndarray, y: np.ndarray, learns: np.ndarray, kind: str, scans: Scans) -> Arrays:
    tiles = moments.residuals(scans.batches, design)
    if kind == "evidence":
        return {"scores": tau.evidence(tiles, y, learns)}
    high = y > y.mean()  # The controls, or the upper part of a numeric target.
    sums = moments.weighted_sums(tiles, tau.weightings(high, learns))
    counts = np.stack([learns[:, ~high].sum(1), learns[:, high].sum(1)], 1).clip(1)
    return {"scores": tau.separation(sums, kind, counts)}


def _fixed_weights(modality: Prepared, settings: MarkerSettings) -> np.ndarray:
    fixed = np.ones(modality.scans.width, np.float32) if modality.prior is None else modality.prior
    if not fixed.any():
        raise UserError(f"The prior {settings.prior} is zero throughout the training scans' mask.")
    return fixed


def weigh_voxels(
    runner: Runner,
    modality: Prepared,
    split: Split,
    holdout: Holdout,
    settings: MarkerSettings,
    scratch: Folder,
) -> list[np.ndarray]:
    """Each tessellation's τ: the user's prior, uniform, or from the rows that it learns from."""
    if modality.prior is not None or settings.tau == "uniform":
        fixed = _fixed_weights(modality, settings)
        return [fixed / fixed.sum()] * len(holdout.learns)
    scans = modality.scans.take(split.training)
    tasks = {str(slab.start): scans.slab(slab) for slab in slabs(scans.width, SURVEY_SLAB)}
    survey = partial(_survey, split.design[split.training], split.y, holdout.learns, settings.tau)
    runner.save(survey, tasks, scratch, label=f"Weighing voxels of {modality.name}")
    scores = np.concatenate([scratch.load(name)["scores"] for name in tasks], 1)
    return [tau.distribution(row, settings.focus) for row in scores]


def _draw(
    modality: Prepared, ensemble: Ensemble, settings: MarkerSettings, weights: np.ndarray, tessellation: int
) -> np.ndarray:
    rng = stream(settings.seed, Stream.BLOCKS, tessellation)
    common = weights, ensemble.per_tessellation, ensemble.size, rng
    if settings.layout != "local":
        return (blocks.disjoint if settings.layout == "disjoint" else blocks.overlapping)(*common)
    if modality.grid is None:
        return blocks.local(*common, np.arange(len(weights)), np.array([ensemble.size]))
    columns = np.full(modality.grid.shape, -1, np.int32)
    columns.flat[modality.voxels] = np.arange(len(weights))
    return blocks.local(*common, columns, (settings.cube / 2 / modality.grid.spacing).astype(int))


def draw_blocks(
    modality: Prepared, ensemble: Ensemble, taus: list[np.ndarray], settings: MarkerSettings
) -> np.ndarray:
    """The blocks (blocks, size) of every tessellation, each drawn from its own τ."""
    with ThreadPoolExecutor(cores()) as pool:
        drawn = list(pool.map(partial(_draw, modality, ensemble, settings), taus, range(len(taus))))
    return np.concatenate(drawn).astype(np.int32)


def draw_cover(modality: Prepared, cover: Ensemble | None, settings: MarkerSettings) -> np.ndarray:
    """The cover's blocks (blocks, size), which follow the user's prior and nothing else."""
    if not cover:
        return np.empty((0, 0), np.int32)
    rng = stream(settings.seed, Stream.COVER_BLOCKS)
    return blocks.covering(_fixed_weights(modality, settings), cover.blocks, cover.size, rng).astype(np.int32)
