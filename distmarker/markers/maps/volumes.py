"""Measures a marker's maps over a cohort, a slab of voxels per task."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.markers.maps import patterns
from distmarker.markers.method import find_method
from distmarker.markers.models import stored_problems
from distmarker.markers.scans import Scans
from distmarker.markers.scoring import Scored
from distmarker.markers.shares import slabs
from distmarker.store.folder import Arrays
from distmarker.store.grid import Grid
from distmarker.store.matrix import SLAB
from distmarker.store.model import Model

_LEAST_SCANS = 10


def check_mappable(model: Model, design: np.ndarray) -> None:
    """Refuse a model that has no place in a brain, or too few scans to measure a pattern across."""
    if not any(model.grids.values()):
        raise UserError(
            f"{model.folder} was trained on features or plain arrays, which have no place in a brain."
        )
    if len(design) < (least := max(_LEAST_SCANS, 2 * design.shape[1])):
        raise UserError(
            f"A pattern is measured across scans, and needs {least}; the cohort has {len(design)}."
        )


def _map_slab(design: np.ndarray, evidence: np.ndarray, place: int | None, scans: Scans) -> Arrays:
    scan = None if place is None else (scans.take(slice(place, place + 1)).read(), design[place : place + 1])
    return patterns.activation(scans.batches, design, evidence, scan)


def volumes(
    runner: Runner, model: Model, scored: Scored, design: np.ndarray, place: int | None
) -> Iterator[tuple[str, Grid, Arrays]]:
    """Each imaged modality's name, grid and volumes by kind. The row at `place` gets a map of its own."""
    method = find_method(model.record["method"])
    # A pattern is positive where values are higher in cases, or with a higher target.
    evidence = scored.logits if model.record["settings"].get("target") else -scored.logits
    own = [
        method.load(each).maps(modality) for each in stored_problems(model) for modality in each.modalities
    ]
    for (name, grid), scans, own_maps in zip(model.grids.items(), scored.seen, own, strict=True):
        if grid is None:
            continue
        tasks = [scans.slab(slab) for slab in slabs(scans.width, 2 * SLAB)]
        parts = list(runner.map(partial(_map_slab, design, evidence, place), tasks, label=f"Mapping {name}"))
        found = {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]} | own_maps
        filled, voxels = {kind: np.zeros(grid.shape, np.float32) for kind in found}, model.voxels(name)
        for kind, values in found.items():
            filled[kind].flat[voxels] = values
        yield name, grid, filled
