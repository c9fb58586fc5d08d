"""Each scan's level and sampled voxels, and what the samples say of how typical it is."""

from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation import levels, typicality
from distmarker.markers.scans import Scans, by_span
from distmarker.markers.shares import divide_up
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Arrays, Folder

_MOST_TYPICAL = 1000
_MOST_RECALLED = 10_000
"""Rows whose previews the client may hold."""


def measure_tile(tile: np.ndarray, reference: np.ndarray, sampled: np.ndarray) -> Arrays:
    """The levels of unscaled scans, and the voxels by which they are compared with the training set."""
    return {"levels": levels.measure(tile, reference), "sample": tile[:, sampled]}


def stacked(parts: list[Arrays]) -> Arrays:
    """Join batches' arrays along their rows."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _measure(reference: np.ndarray, scans: Scans) -> Arrays:
    sampled = typicality.sampled(scans.width)
    return stacked([measure_tile(tile.stored, reference, sampled) for tile in scans.tiles()])


def measured_by_ingest(cohort: Cohort, name: str, settings: MarkerSettings) -> bool:
    """Whether quality control has recorded what `_measure` would find, which spares a read of the cohort."""
    modality = cohort.modalities[name]
    if modality.quality is None or not modality.masked or settings.reference or len(cohort) > _MOST_RECALLED:
        return False
    # Smoothing or resampling fills in voxels that it counts as missing.
    return not (cohort.preparation and modality.quality["not_finite"].any())


def recall(cohort: Cohort, name: str, scans: Scans, folder: Folder) -> None:
    """Save what `measure` would, from quality control's record."""
    done = folder.names()
    if not (tasks := {task: part.rows for task, part in by_span(scans).items() if f"{task}.npz" not in done}):
        return
    quality, previews = cohort.modalities[name].quality, cohort.previews(name)
    assert quality is not None
    order = np.argsort(previews["columns"])
    if np.array_equal(previews["columns"][order], typicality.sampled(scans.width)):
        found = (quality["level"] * (1 - quality["missing"])).to_numpy()
        for task, rows in tasks.items():
            folder.save(task, {"levels": found[rows], "sample": previews["samples"][rows][:, order]})


def measure(runner: Runner, name: str, scans: Scans, reference: np.ndarray, folder: Folder) -> np.ndarray:
    """Save the measures that `folder` lacks, and return every scan's level."""
    tasks = by_span(scans)
    runner.save(partial(_measure, reference), tasks, folder, label=f"Measuring {name}")
    return np.concatenate([folder.load(task, "levels")["levels"] for task in tasks])


def describe(source: Folder, tasks: list[str], training: np.ndarray) -> Arrays:
    """What the scans at the places `training` typically look like, from the measures saved in `source`."""
    chosen, parts = training[:: divide_up(len(training), _MOST_TYPICAL)], []
    for task in tasks:
        part = source.load(task)
        inside = np.isin(int(task) + np.arange(len(part["levels"])), chosen)
        parts.append({key: values[inside] for key, values in part.items()})
    return typicality.learn(**stacked(parts))


def unlikeness(source: Folder, tasks: list[str], training: np.ndarray) -> np.ndarray:
    """How unlike those scans each measured scan is, as a multiple of the limit."""
    typical = describe(source, tasks, training)
    return np.concatenate(
        [typicality.unlikeness(typical, source.load(task)["sample"], None) for task in tasks]
    )
