"""Measures a marker's maps over a cohort, a slab of voxels per task."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.maps import patterns
from distmarker.markers.maps.permutation import Contrasts, Evidence
from distmarker.markers.maps.significance import find_evidence
from distmarker.markers.method import find_method
from distmarker.markers.models import stored_problems
from distmarker.markers.scans import Scans
from distmarker.markers.shares import slabs
from distmarker.markers.skill import lacks_skill
from distmarker.store.folder import Arrays
from distmarker.store.grid import Grid
from distmarker.store.matrix import SLAB
from distmarker.store.model import Model


@dataclass(frozen=True)
class Seen:
    """Some rows as a marker sees them."""

    scans: list[Scans]
    """By modality."""
    design: np.ndarray
    logits: np.ndarray

    def take(self, places: np.ndarray) -> "Seen":
        """Some of the rows."""
        return Seen([each.take(places) for each in self.scans], self.design[places], self.logits[places])


@dataclass(frozen=True)
class Mapped:
    """One modality's maps, each with an entry for every one of the model's `voxels`."""

    name: str
    grid: Grid | None
    voxels: np.ndarray
    maps: Arrays
    evidence: Evidence | None
    """None if no test was made."""

    def volume(self, kind: str) -> np.ndarray:
        """A map on the grid, with 0 outside the mask."""
        assert self.grid
        volume = np.zeros(self.grid.shape, np.float32)
        volume.flat[self.voxels] = self.maps[kind]
        return volume


def _pattern_slab(
    design: np.ndarray, output: np.ndarray, own_design: np.ndarray, task: tuple[Scans, Scans]
) -> Arrays:
    scans, own = task
    return patterns.activation(
        scans.batches, design, output, (own.read(), own_design) if len(own_design) else None
    )


def _patterns(runner: Runner, name: str, number: int, across: Seen, own: Seen, sign: int) -> Arrays:
    scans = across.scans[number]
    tasks = [(scans.slab(slab), own.scans[number].slab(slab)) for slab in slabs(scans.width, 2 * SLAB)]
    measure = partial(_pattern_slab, across.design, sign * across.logits, own.design)
    parts = list(runner.map(measure, tasks, label=f"Mapping {name}"))
    return {kind: np.concatenate([part[kind] for part in parts]) for kind in parts[0]}


def case_sign(model: Model) -> int:
    """Turns a score or a target so that it is higher in cases, as every map is. A number stays as it is."""
    return 1 if model.record["settings"].get("target") else -1


def measure_maps(
    runner: Runner, model: Model, across: Seen, own: Seen, test: tuple[Seen, Contrasts] | None
) -> Iterator[Mapped]:
    """Each modality's maps: its pattern `across` some rows, any `own` row's share of it, and the `test`."""
    method = find_method(model.record["method"])
    stored = [
        (method.load(each), modality) for each in stored_problems(model) for modality in each.modalities
    ]
    for number, ((name, grid), (scorer, modality)) in enumerate(
        zip(model.grids.items(), stored, strict=True)
    ):
        voxels, maps = model.voxels(name), {}
        evidence = find_evidence(runner, name, test[0].scans[number], test[1]) if test else None
        if grid:
            maps = _patterns(runner, name, number, across, own, case_sign(model)) | scorer.maps(modality)
            if lacks_skill(model.record) or (evidence and not evidence.significant.any()):
                maps = {"mean": maps["mean"]}  # Its pattern may be the cohort's main axis, and no more.
        maps["significant"] = evidence.significant if evidence else np.zeros(len(voxels))
        yield Mapped(name, grid, voxels, maps, evidence)
