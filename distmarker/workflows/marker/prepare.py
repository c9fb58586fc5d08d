"""Settles a modality's mask from the training rows, and the scale of each scan."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError, listing
from distmarker.markers import typicality
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Arrays, Folder, fingerprint
from distmarker.store.grid import Grid
from distmarker.workflows.marker import measures
from distmarker.workflows.marker.measures import by_span
from distmarker.workflows.marker.scans import Scans

_FOREGROUND = 1 / 8
"""A voxel is foreground in a scan above this share of the mean of that scan's non-zero voxels."""
_IN_MASK = 1 / 4
"""The share of training scans in which a voxel must be foreground."""


@dataclass(frozen=True)
class Images:
    """The user's reference region (ascending voxels) and prior map (flat volume) on one modality's grid."""

    reference: np.ndarray
    prior: np.ndarray | None

    @classmethod
    def read(cls, modality: Modality, settings: MarkerSettings) -> Self:
        """Read and check both, before any long work."""
        for path in (settings.reference, settings.prior):
            if path and modality.grid is None:
                raise UserError(f"{path} cannot be placed on a plain array, which has no geometry.")
        reference, prior = np.empty(0, int), None
        if settings.prior and modality.grid:
            from distmarker.inputs.images import on_grid, read_image

            prior = on_grid(read_image(settings.prior), modality.grid, nearest=True).ravel()
        if settings.reference and modality.grid:
            from distmarker.inputs.masks import read_mask

            whole = read_mask(settings.reference, modality.grid)
            reference = whole[np.isin(whole, modality.voxels)] if modality.masked else whole
            if not len(reference) or 2 * len(reference) < len(whole):
                raise UserError(
                    f"The cohort's mask holds {len(reference):,} of the {len(whole):,} voxels of the "
                    f"reference region {settings.reference}. Ingest with a mask that includes the region."
                )
        if prior is not None and (prior.min() < 0 or not prior[modality.voxels].any()):
            raise UserError(
                f"The prior {settings.prior} must be non-negative, and positive somewhere in the mask."
            )
        return cls(reference, prior)


@dataclass(frozen=True)
class Prepared:
    """One modality, ready for any method. `scans` and `levels` follow the split's rows."""

    name: str
    grid: Grid | None
    voxels: np.ndarray
    reference: np.ndarray
    """The reference region's places in `voxels`; empty if there is none."""
    prior: np.ndarray | None
    scans: Scans
    levels: np.ndarray
    shared: Folder
    """Scratch for what does not depend on the labels, which folds with one mask share."""


def _count_foreground(scans: Scans) -> Arrays:
    counts = np.zeros(scans.width, np.uint16)
    for _, tile in scans.tiles():
        for scan in np.abs(tile, out=tile):
            counts += scan > np.float32(_FOREGROUND * scan.sum(dtype=float) / max(1, np.count_nonzero(scan)))
    return {"counts": counts}


def _derive_mask(
    runner: Runner, name: str, modality: Modality, rows: np.ndarray, scratch: Folder
) -> np.ndarray:
    tasks = by_span(Scans(modality.values, rows, range(len(modality.voxels))))
    runner.save(_count_foreground, tasks, scratch, label=f"Masking {name}")
    counts = sum(scratch.load(task)["counts"].astype(np.int32) for task in tasks)
    if not np.any(counts >= _IN_MASK * len(rows)):
        raise UserError(
            f"The training scans of {name!r} share no foreground. Check that they are registered."
        )
    return modality.voxels[counts >= _IN_MASK * len(rows)]


def prepare(
    runner: Runner,
    cohort: Cohort,
    name: str,
    images: Images,
    split: Split,
    settings: MarkerSettings,
    scratch: Folder,
    shared: Folder,
) -> Prepared:
    """Prepare a modality. `scratch` is this split's own; `shared` may serve other splits of the same rows."""
    modality = cohort.modalities[name]
    voxels = modality.voxels
    if not modality.masked:
        voxels = _derive_mask(runner, name, modality, split.rows[split.training], scratch / "mask")
        voxels = np.concatenate([voxels, images.reference[~np.isin(images.reference, voxels)]])
    voxels = np.sort(voxels, kind="stable")
    reference = np.searchsorted(voxels, images.reference)
    scans = Scans.at(name, modality, split.rows, modality.grid, voxels)
    shared = shared / fingerprint(name, voxels)
    if measures.measured_by_ingest(cohort, name, settings):
        measures.recall(cohort, name, scans, shared / "levels")
    found = measures.measure(runner, name, scans, reference, shared / "levels")
    empty = split.training[found[split.training] == 0]
    if len(empty) and modality.grid:
        where = "the reference region" if len(reference) else "the mask"
        raise UserError(
            f"The {name} scans of {listing(cohort.subjects[split.rows[empty]])} are zero throughout {where}. "
            "Mend or remove them, and ingest again."
        )
    scans = scans if settings.scaling == "none" else replace(scans, divisors=found)
    prior = None if images.prior is None else images.prior[voxels]
    return Prepared(name, modality.grid, voxels, reference, prior, scans, found, shared)


def unlikeness(runner: Runner, prepared: Prepared, split: Split) -> np.ndarray:
    """How unlike the split's training scans each of its rows is, as a multiple of the limit."""
    compare = partial(measures.unlikeness, prepared.shared / "levels", list(by_span(prepared.scans)))
    (found,) = runner.map(compare, [split.training])
    return found


def save_preparation(runner: Runner, prepared: Prepared, split: Split, folder: Folder) -> None:
    """Store the mask, and what typical training scans look like."""
    sampled = typicality.sampled(len(prepared.voxels))
    folder.save("mask", {"voxels": prepared.voxels, "sampled": sampled, "reference": prepared.reference})
    describe = partial(measures.describe, prepared.shared / "levels", list(by_span(prepared.scans)))
    runner.save(describe, {"typical": split.training}, folder)
