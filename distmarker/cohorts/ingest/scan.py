"""Reads one scan and prepares it."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distmarker.inputs.averaging import averaged
from distmarker.inputs.image_files import ImageError
from distmarker.inputs.images import Image, on_grid, read_image, smooth
from distmarker.store.grid import Grid

_PIECE = 2**17


@dataclass(frozen=True, eq=False)
class ScanRecipe:
    """The grid that scans are brought to, and the FWHM in mm that they are then smoothed by."""

    grid: Grid
    fwhm: float
    average: bool
    """Whether finer voxels are averaged on the way to the grid, rather than sampled."""

    @classmethod
    def of(cls, grid: Grid, preparation: Mapping[str, Any]) -> Self:
        """The recipe for the `preparation` of a cohort or a model."""
        return cls(grid, preparation.get("smooth", 0.0), preparation.get("resample") == "average")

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


def read_scan(url: str, recipe: ScanRecipe, buffer: np.ndarray | None = None) -> Scan:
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


def empty_scan(url: str) -> ImageError:
    """The error for a scan with nothing in the voxels to be stored."""
    return ImageError(f"{url} is empty: every voxel to be stored is 0 or NaN.")


def memory_offsets(voxels: np.ndarray, shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    """Where a grid's voxels lie in `in_memory_order` of a volume whose strides are `steps` items."""
    found = np.zeros(len(voxels), np.intp)
    for start in range(0, len(voxels), _PIECE):
        piece = slice(start, start + _PIECE)
        for index, size, step in zip(np.unravel_index(voxels[piece], shape), shape, steps, strict=True):
            found[piece] += index * step if step > 0 else (index - size + 1) * step
    return found
