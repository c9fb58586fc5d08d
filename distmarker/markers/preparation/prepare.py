"""Prepares one modality for any method: its mask, its levels and its recipe, all from the training rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError, listing
from distmarker.markers.preparation import measures, smoothness, typicality
from distmarker.markers.preparation.choice import choose_recipe, copied
from distmarker.markers.preparation.kinds import Kind
from distmarker.markers.preparation.levels import LevelFeature
from distmarker.markers.preparation.mask import derive_mask
from distmarker.markers.preparation.measures import Measures
from distmarker.markers.preparation.recipe import Recipe
from distmarker.markers.preparation.site_learning import SiteScans, learn_in_split, save_sites
from distmarker.markers.scans import Scans
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.features import Features
from distmarker.store.folder import Arrays, Folder, fingerprint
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
    features: Features | None
    voxels: np.ndarray
    reference: np.ndarray
    """The reference region's places in `voxels`; empty if there is none."""
    prior: np.ndarray | None
    recipe: Recipe
    scans: Scans
    measures: Measures
    levels: np.ndarray
    level_feature: LevelFeature | None
    """How the level enters the link, if it does."""
    shared: Folder
    """Scratch for what does not depend on the labels, which folds that prepare scans alike share."""


def _level_feature(
    kind: Kind, levels: np.ndarray, split: Split, settings: MarkerSettings
) -> LevelFeature | None:
    """A sparse map's volume always counts, and a scan's level only if it follows the target."""
    training = levels[split.training], split
    if kind is Kind.SPARSE:
        return LevelFeature.of_volume(*training)
    return LevelFeature.learn(*training) if kind is Kind.INTENSITY and settings.uses_levels else None


def _refuse_empty(name: str, subjects: np.ndarray, levels: np.ndarray, where: str) -> None:
    if not levels.all():
        raise UserError(
            f"The {name} scans of {listing(subjects[levels == 0])} are zero throughout {where}. "
            "Mend or remove them, and ingest again."
        )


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
    modality, training = cohort.modalities[name], split.rows[split.training]
    mask = None if modality.masked else derive_mask(runner, name, modality, training, scratch / "mask")
    voxels = modality.voxels if mask is None else mask
    voxels = np.sort(
        np.concatenate([voxels, maps.reference[~np.isin(maps.reference, voxels)]]), kind="stable"
    )
    reference = np.searchsorted(voxels, maps.reference)
    shared = shared / fingerprint(name, voxels)

    measured = Measures(name, Scans.at(name, modality, split.rows, modality.grid, voxels), shared / "levels")
    if measures.measured_by_ingest(cohort, name, settings):
        measured.recall(cohort)
    measured.take(runner, reference)
    sparse = mask is None and not modality.masked
    recipe = choose_recipe(runner, modality, measured, split.training, sparse, settings, scratch / "recipe")
    recipe = replace(recipe, unmasked=sparse and recipe.kind is Kind.SPARSE)
    shared = shared / fingerprint(
        recipe.kind, recipe.triangle, recipe.standardise and vars(recipe.standardise)
    )
    if recipe.triangle:
        roots = copied(runner, name, recipe.view(measured.scans), shared / "roots")
        measured = Measures(name, roots, shared / "levels")
        measured.take(runner, reference)

    levels = measured.levels()
    if modality.grid and recipe.kind is not Kind.SPARSE and not sparse:
        where = "the reference region" if len(reference) else "the mask"
        _refuse_empty(name, cohort.subjects[training], levels[split.training], where)
    # ComBat would turn a sparse map's zeros into a picture of its site.
    if settings.harmonise and split.sites is not None and recipe.kind is not Kind.SPARSE and not sparse:
        rows = SiteScans.of(name, measured.scans, recipe, split.sites, split.design, levels)
        if effects := learn_in_split(runner, rows, cohort.subjects[split.rows], split, scratch / "sites"):
            recipe, shared = replace(recipe, harmonise=effects.step(split.sites, split.design)), scratch
    return Prepared(
        name=name,
        grid=modality.grid,
        features=modality.features,
        voxels=voxels,
        reference=reference,
        prior=None if maps.prior is None else maps.prior[voxels],
        recipe=recipe,
        scans=replace(measured.scans, steps=recipe.steps(levels)),
        measures=measured,
        levels=recipe.true_levels(levels),
        level_feature=_level_feature(recipe.kind, recipe.true_levels(levels), split, settings),
        shared=shared,
    )


def _typical(measured: Measures, recipe: Recipe, training: np.ndarray) -> Arrays:
    own = measured.of(training)
    recipe = recipe.take(own["places"])
    shapes = recipe.comparable(own["sample"], measured.columns, own["levels"])
    return typicality.learn(shapes, np.nan_to_num(recipe.true_levels(own["levels"])))


def _unlikeness(measured: Measures, recipe: Recipe, training: np.ndarray) -> np.ndarray:
    typical, found = _typical(measured, recipe, training), np.empty(0)
    for part in measured.parts():
        own = recipe.take(len(found) + np.arange(len(part["levels"])))
        shapes = own.comparable(part["sample"], measured.columns, part["levels"])
        found = np.append(found, typicality.unlikeness(typical, shapes, None))
    return found


def _usual_roughness(prepared: Prepared, split: Split) -> list[float] | None:
    return (
        None
        if prepared.recipe.kind is Kind.SPARSE
        else smoothness.learn(prepared.scans.take(split.training).roughness)
    )


def unlikeness(runner: Runner, prepared: Prepared, split: Split) -> np.ndarray:
    """How unlike the split's training scans each of its rows is, as a multiple of the limit."""
    (found,) = runner.map(partial(_unlikeness, prepared.measures, prepared.recipe), [split.training])
    return np.maximum(
        found, smoothness.unlikeness(_usual_roughness(prepared, split), prepared.scans.roughness)
    )


def save_preparation(runner: Runner, prepared: Prepared, split: Split, folder: Folder) -> dict[str, Any]:
    """Store the mask, the recipe and what typical training scans look like. Returns the record's entry."""
    sampled = prepared.measures.columns
    folder.save("mask", {"voxels": prepared.voxels, "sampled": sampled, "reference": prepared.reference})
    runner.save(partial(_typical, prepared.measures, prepared.recipe), {"typical": split.training}, folder)
    entry: dict[str, Any] = {
        "name": prepared.name,
        "grid": prepared.grid and prepared.grid.to_json(),
        "voxels": len(prepared.voxels),
    }
    if usual := _usual_roughness(prepared, split):
        entry["log_roughness"] = usual
    if prepared.features:
        folder.write_json("features.json", prepared.features.to_json())
        entry["named"] = True
    if harmonise := prepared.recipe.harmonise:
        save_sites(runner, harmonise.effects, folder / "sites")
        entry["harmonised"] = harmonise.effects.to_json()
    return entry | prepared.recipe.save(folder)
