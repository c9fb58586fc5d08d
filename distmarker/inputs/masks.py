"""Turns a mask or an atlas into voxels of the scans' grid."""

import logging

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.images import Image, on_grid, read_header, read_image
from distmarker.store.folder import Location
from distmarker.store.grid import Grid

log = logging.getLogger("distmarker")


def _fit(image: Image, grid: Grid, name: str) -> np.ndarray:
    """Labels on `grid`, refused if most of them lie outside it."""
    labels = on_grid(image, grid, nearest=True)
    if not image.grid.matches(grid):
        before = np.count_nonzero(image.values) * image.grid.spacing.prod()
        if np.count_nonzero(labels) * grid.spacing.prod() < before / 2:
            raise UserError(
                f"Most of {name} ({image.grid}) lies outside the scans ({grid}). "
                "Use one that is registered to the same space."
            )
        log.info("Resampled %s from %s to the scans' %s, by nearest neighbour.", name, image.grid, grid)
    return labels


def read_mask(path: Location, grid: Grid, threshold: float | None = None) -> np.ndarray:
    """The ascending flat indices of a mask's voxels in `grid`."""
    image = read_image(path)
    values = on_grid(image, image.grid, nearest=True)
    inside = values > (threshold or 0)
    kept = values.T[inside.T]  # Transposed, most files are in memory order.
    if threshold is None and len(kept) and kept.min() < (top := kept.max()):
        if (kept == np.rint(kept)).all() and not (top in (100, 255) and len(np.unique(kept)) > 32):
            log.info("The mask %s has several labels; all above 0 are kept (see --mask-threshold).", path)
        else:
            half = 0.5 if top < 1.01 else top / 2
            inside = values > half
            log.info(
                "The mask %s is not binary; it was thresholded at %g (see --mask-threshold).", path, half
            )
    if not inside.any():
        raise UserError(f"The mask {path} is empty: none of its voxels passes the threshold.")
    return np.flatnonzero(_fit(Image(inside.view(np.uint8), image.grid), grid, f"the mask {path}").view(bool))


def read_atlas(path: Location, grid: Grid) -> np.ndarray:
    """An atlas's integer label at each voxel of `grid`, flat in C order; 0 is background."""
    image = read_image(path)
    values = on_grid(image, image.grid, nearest=True)
    labels = np.rint(values)
    if np.abs(values - labels).max() > 0.01 or np.abs(labels).max() > 2**24:
        raise UserError(
            f"The atlas {path} must hold one whole number up to {2**24:,} per region. "
            "If it was resampled, do that again by nearest neighbour."
        )
    if not read_header(path).oriented:
        log.warning(
            "The atlas %s does not say clearly which side is left; it is read as nibabel reads it.", path
        )
    if not labels.any():
        raise UserError(f"The atlas {path} is empty.")
    return _fit(Image(labels, image.grid), grid, f"the atlas {path}").astype(np.int32).ravel()
