"""Settles a modality's mask from the training rows, and the scale of each scan."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError, listing
from distmarker.markers.preparation import measures, typicality
from distmarker.markers.preparation.levels import LevelFeature
from distmarker.markers.preparation.mask import derive_mask
from distmarker.markers.preparation.recipe import Recipe
from distmarker.markers.scans import Scans, by_span
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.grid import Grid


@dataclass(frozen=True)
class VoxelMaps:
    """The user's reference region (ascending voxels) and prior map (flat volume) on one modality's grid."""

    reference: np.ndarray
    prior: np.ndarray | None


@dataclass(frozen=True)
class Prepared:
    """One modality, ready for any method. `scans` and `levels` follow the split's rows."""

    name: str
    grid: Grid | None
    voxels: np.ndarray
    reference: np.ndarray
    """The reference region's places in `voxels`; empty if there is none."""
    prior: np.ndarray | None
    recipe: Recipe
    scans: Scans
    levels: np.ndarray
    level_feature: LevelFeature | None
    """How the level enters the link, if it does."""
    shared: Folder
    """Scratch for what does not depend on the labels, which folds with one mask share."""


def prepare(
    runner: Runner,
    cohort: Cohort,
    name: str,
    maps: VoxelMaps,
    split: Split,
    settings: MarkerSettings,
    scratch: Folder,
    shared: Folder,
) -> Prepared:
    """Prepare a modality. `scratch` is this split's own; `shared` may serve other splits of the same rows."""
    modality = cohort.modalities[name]
    voxels = modality.voxels
    if not modality.masked:
        voxels = derive_mask(runner, name, modality, split.rows[split.training], scratch / "mask")
        voxels = np.concatenate([voxels, maps.reference[~np.isin(maps.reference, voxels)]])
    voxels = np.sort(voxels, kind="stable")
    reference = np.searchsorted(voxels, maps.reference)
    scans = Scans.at(name, modality, split.rows, modality.grid, voxels)
    shared = shared / fingerprint(name, voxels)
    if measures.measured_by_ingest(cohort, name, settings):
        measures.recall(cohort, name, scans, shared / "levels")
    levels = measures.measure(runner, name, scans, reference, shared / "levels")
    empty = split.training[levels[split.training] == 0]
    if len(empty) and modality.grid:
        where = "the reference region" if len(reference) else "the mask"
        raise UserError(
            f"The {name} scans of {listing(cohort.subjects[split.rows[empty]])} are zero throughout {where}. "
            "Mend or remove them, and ingest again."
        )
    recipe = Recipe(settings.scaling != "none")
    scans = replace(scans, steps=recipe.steps(levels))
    prior = None if maps.prior is None else maps.prior[voxels]
    training = levels[split.training], split.design[split.training], split.y, split.groups
    feature = LevelFeature.learn(*training) if settings.uses_levels else None
    return Prepared(name, modality.grid, voxels, reference, prior, recipe, scans, levels, feature, shared)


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
