"""Per-voxel sums over batches of scans, for cohorts that are read a tile at a time."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from distmarker.markers.preparation.covariates import least_squares

Tiles = Callable[[], Iterable[tuple[slice, np.ndarray]]]
"""Makes one pass over the same voxels of many scans: each batch's rows, and its new array of values."""


def combinations(
    tiles: Iterable[tuple[slice, np.ndarray]], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sums (k, voxels) of the scans less the first, under weights (k, rows); and that first scan.

    Differences from one scan keep float32's precision, and are exact for constant voxels.
    """
    weights = weights.astype(np.float32)
    total, first = 0.0, None
    for rows, tile in tiles:
        first = tile[0].copy() if first is None else first
        total = total + (weights[:, rows] @ (tile - first)).astype(float)
    assert isinstance(total, np.ndarray) and first is not None
    return total, first


def slopes(tiles: Iterable[tuple[slice, np.ndarray]], design: np.ndarray) -> np.ndarray:
    """Each voxel's least-squares slopes (design columns, voxels). The first column is the intercept."""
    total, first = combinations(tiles, least_squares(design))
    total[0] += first
    return total.astype(np.float32)


def residual(tile: np.ndarray, design: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Remove the design's part from a tile (rows, voxels), in place."""
    tile -= fitted if len(fitted) == 1 else design.astype(np.float32) @ fitted
    return tile


def residuals(tiles: Tiles, design: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """The tiles less their fitted part, up to a constant per voxel. Covariates cost one more pass."""
    fitted = slopes(tiles(), design) if design.shape[1] > 1 else None
    for rows, tile in tiles():
        fitted = tile[:1].copy() if fitted is None else fitted
        yield rows, residual(tile, design[rows], fitted)


def weighted_sums(tiles: Iterable[tuple[slice, np.ndarray]], weights: np.ndarray) -> np.ndarray:
    """Sums of values and of their squares (2, k, voxels) under k weightings (k, rows)."""
    weights = weights.astype(np.float32)
    total = None
    for rows, tile in tiles:
        total = np.zeros((2, len(weights), tile.shape[1])) if total is None else total
        total[0] += weights[:, rows] @ tile
        total[1] += weights[:, rows] @ np.square(tile, out=tile)
    assert total is not None
    return total
