"""Streams scans through a stored marker, as far as its raw output."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers import moments, typicality
from distmarker.mkl.kernels import Products
from distmarker.mkl.svm import Machine
from distmarker.rda import network
from distmarker.rda.ensemble import Ensemble, inputs
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB
from distmarker.store.model import Model
from distmarker.workflows.marker.costs import reading_bytes
from distmarker.workflows.marker.gram import stretches
from distmarker.workflows.marker.measures import SPAN_ROWS, measure_tile, stacked
from distmarker.workflows.marker.mkl_training import support_matrices
from distmarker.workflows.marker.scans import Gathering, Scans, divide, slabs, span_height

_MKL_ROWS = 512
_FEW_VOXELS = 256


@dataclass(frozen=True)
class _Modality:
    """What a worker needs to find one modality of a model."""

    folder: Folder
    scaled: bool
    level_matters: bool
    ensemble: Ensemble | None


def _widened(values: np.ndarray, voxels: int) -> np.ndarray:
    """Float64 where it costs nothing. In float32, a score moves by about 1e-7 with its batch's size."""
    return values.astype(float) if voxels <= _FEW_VOXELS else values


def _pooled(modality: _Modality, ensemble: Ensemble, values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The weighted sum of the learners' outputs, from the scans' block voxels, a bundle at a time."""
    weights = modality.folder.load("pooling")["weights"].reshape(ensemble.blocks, -1)
    raw = np.zeros(len(values))
    for number, (_, members) in enumerate(ensemble.bundles):
        stored = (modality.folder / "learners").load(str(number))
        x = inputs(
            stored,
            values[:, members.start * ensemble.size : members.stop * ensemble.size],
            design,
            ensemble.size,
        )
        for part in slabs(len(members), 8):  # Keeps the activations in the cache.
            learners = slice(part.start * weights.shape[1], part.stop * weights.shape[1])
            h = network.outputs({name: value[learners] for name, value in stored.items()}, x[part])
            raw += weights[members][part].ravel() @ h
    return raw


def _read_span(modality: _Modality, task: tuple[Scans, np.ndarray]) -> Arrays:
    """Read whole scans once: their `levels`, their `unlikeness` and, for rDA, their `raw` output."""
    scans, design = task
    mask = modality.folder.load("mask", "reference", "sampled")
    columns = modality.folder.load("blocks")["blocks"].ravel() if modality.ensemble else np.empty(0, int)
    parts, values = [], np.empty((len(scans.rows), len(columns)), np.float32)
    gather = Gathering(columns)
    for span, tile in scans.tiles():
        parts.append(measure_tile(tile, mask["reference"], mask["sampled"]))
        gather(tile, values[span])
    measured = stacked(parts)
    levels, raw = measured["levels"], np.zeros(len(values))
    typical = modality.folder.load("typical")
    unlikeness = typicality.unlikeness(
        typical, measured["sample"], levels if modality.level_matters else None
    )
    if modality.ensemble:
        values = _widened(values, scans.width)
        raw = _pooled(
            modality, modality.ensemble, divide(values, levels) if modality.scaled else values, design
        )
    return {"levels": levels, "unlikeness": unlikeness, "raw": raw}


def read_modality(runner: Runner, model: Model, number: int, scans: Scans, design: np.ndarray) -> Arrays:
    """Each scan's level and unlikeness in one modality, and that modality's part of an rDA's raw output."""
    about, scaled = model.record["modalities"][number], model.record["settings"]["scaling"] != "none"
    ensemble = Ensemble(**about["ensemble"]) if "ensemble" in about else None
    level_matters = not scaled or bool(model.record["calibration"]["levels"][number])
    modality = _Modality(model.modality(about["name"]), scaled, level_matters, ensemble)
    per_row, fixed = 32 * typicality.SAMPLE, reading_bytes(scans, scans.width)
    if ensemble:
        per_row += 4 * ensemble.size * (ensemble.blocks + ensemble.per_bundle) + 2**14
        fixed += 2**24 + 12 * ensemble.blocks * ensemble.size
    runner.require(f"Scoring {about['name']}", fixed + per_row * scans.values.chunks[0])
    height = span_height(scans.values, scans.width, min(SPAN_ROWS, (runner.memory - fixed) // per_row))
    tasks = [(scans.take(span), design[span]) for span in scans.spans(height)]
    return stacked(list(runner.map(partial(_read_span, modality), tasks, label=f"Scoring {about['name']}")))


def _products(
    support: int, task: tuple[Folder, int, int, Scans, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    folder, voxels, start, scans, design = task
    stored, slopes = support_matrices(folder, support, design.shape[1], voxels)
    inner, norms = np.zeros((len(design), support)), np.zeros(len(design))
    for slab in slabs(scans.width, SLAB):
        columns = slice(start + slab.start, start + slab.stop)
        x = moments.residual(
            scans.slab(slab).read(), design, slopes.read(np.arange(design.shape[1]), columns)
        )
        x = _widened(x, voxels)
        norms += np.vecdot(x, x)
        for part in slabs(support, _MKL_ROWS):
            inner[:, part] += x @ stored.read(np.arange(part.start, part.stop), columns).T
    return inner, norms


def mkl_output(
    runner: Runner, model: Model, scans: list[Scans], levels: list[np.ndarray], design: np.ndarray
) -> np.ndarray:
    """The machine's decision value for each scan."""
    stored, support = model.folder.load("machine"), model.record["support"]
    norms = stored.pop("norms")
    machine = Machine(**stored)  # type: ignore[arg-type]
    runner.require("Comparing with the support scans", _MKL_ROWS * (16 * SLAB + 24 * support))
    if model.record["settings"]["scaling"] != "none":
        scans = [replace(each, divisors=level) for each, level in zip(scans, levels, strict=True)]
    batches = slabs(len(design), _MKL_ROWS)
    along = [stretches(each.width, len(batches)) for each in scans]
    tasks = [
        (model.modality(name), each.width, voxels.start, each.take(rows).slab(voxels), design[rows])
        for rows in batches
        for name, each, parts in zip(model.grids, scans, along, strict=True)
        for voxels in parts
    ]
    results = runner.map(partial(_products, support), tasks, label="Comparing with the support scans")
    raw = []
    for _ in batches:
        products = []
        for parts, column_norms in zip(along, norms, strict=True):
            inner, row_norms = (
                np.sum(terms, 0) for terms in zip(*(next(results) for _ in parts), strict=True)
            )
            products.append(Products(inner, row_norms, column_norms))
        raw.append(machine.decide(products))
    next(results, None)
    return np.concatenate(raw)
