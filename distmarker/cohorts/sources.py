"""Opens the scans that a marker will learn from, with the user's reference region and prior map."""

import numpy as np

from distmarker.cohorts.labels import open_cohort
from distmarker.errors import UserError
from distmarker.markers.fitting import Source
from distmarker.markers.preparation.prepare import VoxelMaps
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Location


def _read_voxel_maps(modality: Modality, settings: MarkerSettings) -> VoxelMaps:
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
    return VoxelMaps(reference, prior)


def open_source(cohort: Location | Cohort, settings: MarkerSettings) -> Source:
    """Choose the modalities, and read and check the user's images before any long work."""
    cohort = open_cohort(cohort)
    wanted = [cohort.modality(name) for name in settings.modality]
    chosen = {name: each for name, each in cohort.modalities.items() if each in wanted or not wanted}
    return Source(cohort, {name: _read_voxel_maps(each, settings) for name, each in chosen.items()}, settings)
