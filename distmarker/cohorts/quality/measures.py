"""What quality control records of each scan as it is read, so that it never reads the cohort again."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from distmarker.cohorts.quality import outlines, roughness
from distmarker.markers.preparation.levels import absolute_sum
from distmarker.markers.preparation.typicality import SAMPLE
from distmarker.store.cohort import Modality
from distmarker.store.folder import Arrays
from distmarker.store.grid import Grid

THUMBNAIL = 48
"""Pixels along each side of a slice."""
PREVIEW_BYTES = 4 * SAMPLE + 3 * THUMBNAIL**2
MEASURES = ("level", "missing", "not_finite", "roughness")
PREVIEWS = ("samples", "thumbnails", "outlines", "placements")
_SPARSE = 0.7
"""The share of stored voxels that a sparse map, such as a lesion's, leaves at 0."""


def level_and_missing(values: np.ndarray) -> tuple[float, float]:
    """The mean absolute value of the entries that are not 0, and the share that are."""
    count = int(np.count_nonzero(values != 0))
    return absolute_sum(values) / max(count, 1), 1 - count / len(values)


def is_sparse(missing: Any) -> bool:
    """Whether a modality's maps are sparse, from each one's share of missing voxels."""
    return bool(np.nanmedian(missing) > _SPARSE)


def placement(values: np.ndarray, missing: float) -> int:
    """The sum of the columns that a sparse map covers, or 0. Its digest can miss a shift along z."""
    return int(np.flatnonzero(values != 0).sum()) if missing > _SPARSE else 0


@lru_cache(maxsize=4)
def _pixels(shape: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The voxel under each pixel of the three middle slices, to scale, and whether it is in the grid."""
    offsets = ((np.arange(THUMBNAIL) + 0.5) / THUMBNAIL - 0.5) * (np.array(shape) * spacing).max()
    lines = [
        np.floor(size / 2 + offsets / step).astype(int) for size, step in zip(shape, spacing, strict=True)
    ]
    index = np.empty((3, 3, THUMBNAIL, THUMBNAIL), np.intp)
    for axis in range(3):
        across, up = (other for other in range(3) if other != axis)
        index[axis, axis], index[across, axis], index[up, axis] = (
            shape[axis] // 2,
            lines[across][:, None],
            lines[up],
        )
    inside = ((index >= 0) & (index < np.reshape(shape, (3, 1, 1, 1)))).all(0)
    return np.ravel_multi_index(tuple(index), shape, mode="clip").ravel(), inside.ravel()


def _thumbnails(pixels: np.ndarray) -> np.ndarray:
    """Each scan's slices on its own range: uint8 (scans, 3, THUMBNAIL, THUMBNAIL)."""
    ordered = np.sort(pixels)
    top = np.where(ordered[:, -THUMBNAIL // 4] > 0, ordered[:, -THUMBNAIL // 4], ordered[:, -1])[:, None]
    scaled = np.minimum(pixels, top) / np.where(top > 0, top, np.float32(1)) * 255
    return scaled.astype(np.uint8).reshape(-1, 3, THUMBNAIL, THUMBNAIL)


def probes(shape: tuple[int, ...], spacing: tuple[float, ...]) -> np.ndarray:
    """The flat indices of the voxels that `from_probes` needs, inside the mask or not."""
    return np.concatenate(
        [_pixels(shape, spacing)[0], outlines.probes(shape), roughness.probes(shape).ravel()]
    )


def from_probes(probed: np.ndarray, grid: Grid) -> Arrays:
    """The thumbnail, outline and roughness of each scan, from its values (scans, probes)."""
    inside = _pixels(grid.shape, tuple(grid.spacing))[1]
    pixels, points, lines = np.split(
        probed, np.cumsum([len(inside), len(outlines.probes(grid.shape))]), axis=1
    )
    return {
        "thumbnails": _thumbnails(np.abs(pixels) * inside),
        "outlines": outlines.measure(points, grid),
        "roughness": roughness.measure(lines.reshape(len(probed), *roughness.probes(grid.shape).shape)),
    }


def collect(
    blocks: Iterable[Arrays], shape: tuple[int, int], columns: np.ndarray, old: tuple[Modality, Arrays] | None
) -> Arrays:
    """Every row's digest, measures and previews, from the blocks just read and the `old` rows' own."""
    rows = shape[0]
    found: Arrays = {name: np.full(rows, np.nan) for name in MEASURES}
    found["digests"] = np.full(rows, "", object)
    found["samples"] = np.zeros((rows, len(columns)), np.float32)
    found["thumbnails"] = np.zeros((rows, 3, THUMBNAIL, THUMBNAIL), np.uint8)
    found["outlines"] = np.full((rows, outlines.MOMENTS), np.nan)
    found["placements"] = np.zeros(rows, np.int64)
    if old:
        modality, previews = old
        assert modality.quality is not None
        known = {"digests": modality.digests, **previews, **dict(modality.quality.items())}
        for name in found.keys() & known.keys():  # Format 1 lacks some.
            found[name][: len(modality.digests)] = known[name]
        if (width := len(modality.voxels)) < shape[1]:  # Old scans are 0 in the foreground that is new.
            found["missing"] = 1 - (1 - found["missing"]) * width / shape[1]
    for block in blocks:
        for name in found.keys() & block.keys():
            found[name][block["rows"]] = block[name]
    return found
