"""Reads one scan, prepares it and measures it."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distmarker.inputs.averaging import averaged
from distmarker.inputs.image_files import ImageError
from distmarker.inputs.images import Image, on_grid, read_image, smooth
from distmarker.markers.preparation.levels import absolute_sum
from distmarker.store.grid import Grid

THUMBNAIL = 48
"""Pixels along each side of a slice."""
_PIECE = 2**17


@dataclass(frozen=True, eq=False)
class Recipe:
    """The grid that scans are brought to, and the FWHM in mm that they are then smoothed by."""

    grid: Grid
    fwhm: float
    average: bool
    """Whether finer voxels are averaged on the way to the grid, rather than sampled."""

    def buffer(self) -> np.ndarray:
        """Room for one scan on the grid."""
        return np.empty(math.prod(self.grid.shape), np.float32)


@dataclass(frozen=True, eq=False)
class Scan:
    """A prepared scan. Volumes are (x, y, z) on the recipe's grid."""

    values: np.ndarray
    not_finite: np.ndarray | None
    """Where the file has NaN or infinity, if anywhere; `values` was 0 there before any smoothing."""
    digest: str


def _flipped(volume: np.ndarray) -> tuple[int, ...]:
    return tuple(axis for axis, stride in enumerate(volume.strides) if stride < 0)


def in_memory_order(volume: np.ndarray) -> np.ndarray:
    """A flat view of a turned or flipped volume."""
    return np.flip(volume, _flipped(volume)).ravel("K")


def keeping_layout(function: Callable[[np.ndarray], np.ndarray], volume: np.ndarray) -> np.ndarray:
    """Apply an elementwise function so that its result lies in memory as the volume does, for speed."""
    return np.flip(function(np.flip(volume, _flipped(volume))), _flipped(volume))


def _clean(volume: np.ndarray) -> np.ndarray | None:
    """Zero a volume's NaN and infinity in place, and return where they were."""
    flat = in_memory_order(volume)
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(flat @ flat):  # One pass, and no temporary.
            return None
    bad = keeping_layout(lambda values: ~np.isfinite(values), volume)
    np.copyto(flat, 0, where=in_memory_order(bad))
    return bad


def _digest(volume: np.ndarray) -> str:
    """Hash the sums of the voxels' bit patterns along z, and a sparse sample of the voxels themselves.

    Every voxel counts, and integer sums do not depend on the order in memory, so the volume need not be
    copied into RAS order. The sums drop the sign, lest -0 differ from 0; the sample restores it, and z.
    """
    sums = volume.view(np.uint32).sum(2, np.uint32) << 1
    sample = volume if volume.size < 2**18 else volume[::5, ::5, ::5]
    hashed = hashlib.sha256(np.array(volume.shape, "<i8").tobytes())
    hashed.update(sums.astype("<u4").tobytes())
    hashed.update((sample + 0).astype("<f4").tobytes())
    return hashed.hexdigest()[:32]


def digest(volume: np.ndarray) -> str:
    """Name a float32 volume in RAS order by its content. NaN and infinity are zeroed in place."""
    _clean(volume)
    return _digest(volume)


def read_scan(url: str, recipe: Recipe, buffer: np.ndarray | None = None) -> Scan:
    """Read a scan, with NaN and infinity as 0, then resample and smooth it."""
    image = read_image(url, buffer)
    values, grid = image.values, recipe.grid
    not_finite = _clean(values)
    name = _digest(values)
    if not image.grid.matches(grid):
        values = on_grid(averaged(image, grid) if recipe.average else image, grid, nearest=False)
        if not_finite is not None:
            not_finite = on_grid(Image(not_finite.view(np.uint8), image.grid), grid, nearest=True).view(bool)
    return Scan(smooth(values, grid, recipe.fwhm) if recipe.fwhm else values, not_finite, name)


def empty(url: str) -> ImageError:
    """The error for a scan with nothing in the voxels to be stored."""
    return ImageError(f"{url} is empty: every voxel to be stored is 0 or NaN.")


def places(voxels: np.ndarray, shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    """Where a grid's voxels lie in `in_memory_order` of a volume whose strides are `steps` items."""
    found = np.zeros(len(voxels), np.intp)
    for start in range(0, len(voxels), _PIECE):
        piece = slice(start, start + _PIECE)
        for index, size, step in zip(np.unravel_index(voxels[piece], shape), shape, steps, strict=True):
            found[piece] += index * step if step > 0 else (index - size + 1) * step
    return found


def level_and_missing(values: np.ndarray) -> tuple[float, float]:
    """The mean absolute value of the entries that are not 0, and the share that are."""
    count = int(np.count_nonzero(values != 0))
    return absolute_sum(values) / max(count, 1), 1 - count / len(values)


def thumbnail(volume: np.ndarray, grid: Grid) -> np.ndarray:
    """The three middle slices, to scale and on the scan's own range: uint8 (3, THUMBNAIL, THUMBNAIL)."""
    extent = (np.array(grid.shape) * grid.spacing).max()
    offsets = ((np.arange(THUMBNAIL) + 0.5) / THUMBNAIL - 0.5) * extent
    lines = [
        np.floor(size / 2 + offsets / step).astype(int)
        for size, step in zip(grid.shape, grid.spacing, strict=True)
    ]
    slices = np.zeros((3, THUMBNAIL, THUMBNAIL), np.float32)
    for axis in range(3):
        cut = np.moveaxis(volume, axis, 0)[grid.shape[axis] // 2]
        across, up = (line for other, line in enumerate(lines) if other != axis)
        inside = np.outer((across >= 0) & (across < cut.shape[0]), (up >= 0) & (up < cut.shape[1]))
        slices[axis] = np.abs(cut[np.ix_(across % cut.shape[0], up % cut.shape[1])]) * inside
    top = np.sort(slices, None)[-THUMBNAIL // 4] or slices.max() or 1
    return (np.minimum(slices, top) / top * 255).astype(np.uint8)
