"""Opens the scans that a marker will learn from, with the user's reference region and prior map."""

import logging
from dataclasses import replace

import numpy as np

from distmarker.cohorts.labels import open_cohort
from distmarker.errors import UserError
from distmarker.inputs.tables import name_key
from distmarker.markers.fitting import Source
from distmarker.markers.preparation.prepare import VoxelMaps
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Location

log = logging.getLogger("distmarker")


def _read_voxel_maps(modality: Modality, settings: MarkerSettings) -> VoxelMaps:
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
    return VoxelMaps(reference, prior)


def _without_target(cohort: Cohort, names: list[str], column: str) -> Cohort:
    """The cohort less any feature that is the predicted column itself, which would give a perfect marker."""
    modalities = dict(cohort.modalities)
    for name in names:
        if not (features := modalities[name].features):
            continue
        kept = [
            number for number, source in enumerate(features.sources) if name_key(source) != name_key(column)
        ]
        if not kept:
            raise UserError(
                f"{name!r} holds only {column!r}, which is what is predicted. Choose others with --modality."
            )
        if len(kept) < len(features):
            log.warning("%r is what is predicted, so it is left out of the features %r.", column, name)
            modalities[name] = cohort.with_features(name, features.take(kept))
    return replace(cohort, modalities=modalities)


def _refuse_idle_settings(chosen: list[Modality], settings: MarkerSettings) -> None:
    if (path := settings.reference or settings.prior) and not any(each.grid for each in chosen):
        raise UserError(f"{path} cannot be placed on features or a plain array, which have no geometry.")
    if settings.scaling != "auto" and all(each.features for each in chosen):
        raise UserError(
            "--scaling would be ignored: it is for scans, and features choose their own. Leave it out."
        )


def open_source(cohort: Location | Cohort, settings: MarkerSettings) -> Source:
    """Choose the modalities, and read and check the user's images before any long work."""
    cohort = open_cohort(cohort)
    wanted = [cohort.modality(name) for name in settings.modality]
    chosen = {name: each for name, each in cohort.modalities.items() if each in wanted or not wanted}
    _refuse_idle_settings(list(chosen.values()), settings)
    maps = {name: _read_voxel_maps(each, settings) for name, each in chosen.items()}
    return Source(_without_target(cohort, list(chosen), settings.predicted), maps, settings)
