"""Settles a modality's mask from the training rows, and measures each scan's level."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError, listing
from distmarker.markers import levels, typicality
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Arrays, Folder, fingerprint
from distmarker.store.grid import Grid
from distmarker.workflows.marker.scans import Scans, span_height

_FOREGROUND = 1 / 8
"""A voxel is foreground in a scan above this share of the mean of that scan's non-zero voxels."""
_IN_MASK = 1 / 4
"""The share of training scans in which a voxel must be foreground."""
_MOST_TYPICAL = 1000
_MOST_RECALLED = 10_000
"""Rows whose previews the client may hold."""
SPAN_ROWS = 1024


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


def by_span(scans: Scans) -> dict[str, Scans]:
    """Named tasks that each read whole scans."""
    spans = scans.spans(span_height(scans.values, scans.width, SPAN_ROWS))
    return {str(span.start): scans.take(span) for span in spans}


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


def measure_tile(tile: np.ndarray, reference: np.ndarray, sampled: np.ndarray) -> Arrays:
    """The levels of unscaled scans, and the voxels by which they are compared with the training set."""
    return {"levels": levels.measure(tile, reference), "sample": tile[:, sampled]}


def stacked(parts: list[Arrays]) -> Arrays:
    """Join batches' arrays along their rows."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _measure(reference: np.ndarray, scans: Scans) -> Arrays:
    sampled = typicality.sampled(scans.width)
    return stacked([measure_tile(tile, reference, sampled) for _, tile in scans.tiles()])


def measured_by_ingest(cohort: Cohort, name: str, settings: MarkerSettings) -> bool:
    """Whether quality control has recorded what `_measure` would find, which spares a read of the cohort."""
    modality = cohort.modalities[name]
    if modality.quality is None or not modality.masked or settings.reference or len(cohort) > _MOST_RECALLED:
        return False
    # Smoothing or resampling fills in voxels that it counts as missing.
    return not (cohort.preparation and modality.quality["not_finite"].any())


def _recall(cohort: Cohort, name: str, tasks: dict[str, Scans], folder: Folder) -> None:
    modality, previews = cohort.modalities[name], cohort.previews(name)
    assert modality.quality is not None
    order = np.argsort(previews["columns"])
    if np.array_equal(previews["columns"][order], typicality.sampled(len(modality.voxels))):
        found = (modality.quality["level"] * (1 - modality.quality["missing"])).to_numpy()
        for task, scans in tasks.items():
            folder.save(
                task, {"levels": found[scans.rows], "sample": previews["samples"][scans.rows][:, order]}
            )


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
    tasks = by_span(scans)
    if measured_by_ingest(cohort, name, settings) and not shared.exists("levels"):
        _recall(cohort, name, tasks, shared / "levels")
    runner.save(partial(_measure, reference), tasks, shared / "levels", label=f"Measuring {name}")
    found = np.concatenate([(shared / "levels").load(task, "levels")["levels"] for task in tasks])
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


def _describe(source: Folder, tasks: list[str], training: np.ndarray) -> Arrays:
    chosen, parts = training[:: -(-len(training) // _MOST_TYPICAL)], []
    for task in tasks:
        part = source.load(task)
        inside = np.isin(int(task) + np.arange(len(part["levels"])), chosen)
        parts.append({key: values[inside] for key, values in part.items()})
    return typicality.learn(**stacked(parts))


def _unlikeness(source: Folder, tasks: list[str], training: np.ndarray) -> np.ndarray:
    typical = _describe(source, tasks, training)
    return np.concatenate(
        [typicality.unlikeness(typical, source.load(task)["sample"], None) for task in tasks]
    )


def unlikeness(runner: Runner, prepared: Prepared, split: Split) -> np.ndarray:
    """How unlike the split's training scans each of its rows is, as a multiple of the limit."""
    compare = partial(_unlikeness, prepared.shared / "levels", list(by_span(prepared.scans)))
    (found,) = runner.map(compare, [split.training])
    return found


def save_preparation(runner: Runner, prepared: Prepared, split: Split, folder: Folder) -> None:
    """Store the mask, and what typical training scans look like."""
    sampled = typicality.sampled(len(prepared.voxels))
    folder.save("mask", {"voxels": prepared.voxels, "sampled": sampled, "reference": prepared.reference})
    describe = partial(_describe, prepared.shared / "levels", list(by_span(prepared.scans)))
    runner.save(describe, {"typical": split.training}, folder)
