"""The two tasks that workers run: find a block of scans' foreground, and write a block's chunks."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from distmarker.cohorts.ingest import scan as scans
from distmarker.cohorts.ingest.scan import ScanRecipe
from distmarker.cohorts.quality import measures as quality
from distmarker.inputs.image_files import ImageError
from distmarker.store.folder import Folder
from distmarker.store.grid import Grid
from distmarker.store.matrix import Matrix

_INDEXING = threading.Lock()


def _problems(found: dict[int, str]) -> dict[str, np.ndarray]:
    return {"failed": np.array(list(found), np.int64), "reasons": np.array(list(found.values()), str)}


def survey(task: tuple[ScanRecipe, dict[int, str]]) -> dict[str, np.ndarray]:
    """The voxels that are not 0 in any of the scans, as packed bits in C order, and the scans that failed."""
    recipe, urls = task
    foreground, problems, buffer = None, {}, recipe.buffer()
    for row, url in urls.items():
        try:
            found = scans.keeping_layout(lambda v: v != 0, scans.read_scan(url, recipe, buffer).values)
            if not found.any():
                raise scans.empty_scan(url)
        except ImageError as error:
            problems[row] = str(error)
            continue
        foreground = found if foreground is None else np.logical_or(foreground, found, out=foreground)
    bits = np.packbits(np.zeros(recipe.grid.shape, bool) if foreground is None else foreground)
    return {"foreground": bits, **_problems(problems)}


@dataclass(frozen=True, eq=False)
class ChunkRow:
    """One row of chunks, from the column `first` on."""

    recipe: ScanRecipe
    matrix: Matrix
    voxels: tuple[Folder, str]
    """Where the columns' voxels are saved, under a name that digests them."""
    samples: np.ndarray
    """The columns that quality control looks at."""
    start: int
    first: int
    urls: dict[int, str]
    """The scans to read, by row."""
    old: Matrix | None
    kept: np.ndarray
    """The rows to carry over from `old`."""


@lru_cache(maxsize=2)
def _saved_offsets(folder: Folder, name: str, shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    return scans.memory_offsets(folder.load(name)["voxels"], shape, steps)


@lru_cache(maxsize=8)
def _probe_offsets(shape: tuple[int, ...], spacing: tuple[float, ...], steps: tuple[int, ...]) -> np.ndarray:
    return scans.memory_offsets(quality.probes(shape, spacing), shape, steps)


def _steps(volume: np.ndarray) -> tuple[int, ...]:
    return tuple(stride // volume.itemsize for stride in volume.strides)


def _probed(volume: np.ndarray, grid: Grid) -> np.ndarray:
    return scans.in_memory_order(volume).take(_probe_offsets(grid.shape, tuple(grid.spacing), _steps(volume)))


def _gather(volume: np.ndarray, block: ChunkRow, out: np.ndarray | None = None) -> np.ndarray:
    with _INDEXING:
        places = _saved_offsets(*block.voxels, volume.shape, _steps(volume))
    return scans.in_memory_order(volume).take(places, out=out, mode="clip")  # "raise" would buffer `out`.


def _store(url: str, block: ChunkRow, buffer: np.ndarray, out: np.ndarray) -> dict[str, Any]:
    scan = scans.read_scan(url, block.recipe, buffer)
    _gather(scan.values, block, out)
    level, missing = quality.level_and_missing(out)
    if missing == 1:
        raise scans.empty_scan(url)
    not_finite = 0
    if scan.not_finite is not None:
        bad = _gather(scan.not_finite, block)
        not_finite, missing = int(np.count_nonzero(bad)), np.count_nonzero(bad | (out == 0)) / len(out)
    return {
        "digests": scan.digest,
        "level": level,
        "missing": missing,
        "not_finite": not_finite,
        "samples": out[block.samples],
        "placements": quality.placement(out, missing),
        "probed": _probed(scan.values, block.recipe.grid),
    }


def write_block(block: ChunkRow) -> dict[str, np.ndarray]:
    """Write a block's chunks, and return the measures of each scan read, and the scans that failed."""
    rows, columns = block.matrix.shape
    values = np.empty((min(block.matrix.chunks[0], rows - block.start), columns - block.first), np.float32)
    if block.old is not None and len(block.kept):
        kept, (_, width), step = block.kept - block.start, block.old.shape, block.old.chunks[1]
        values[kept, width - block.first :] = 0  # New foreground, which was background in the old scans.
        for column in range(block.first, width, step):
            tile = block.old.read(block.kept, slice(column, column + step))
            values[kept, column - block.first : column - block.first + tile.shape[1]] = tile
    measures, problems, buffer = {}, {}, block.recipe.buffer()
    for row, url in block.urls.items():
        try:
            measures[row] = _store(url, block, buffer, values[row - block.start])
        except ImageError as error:
            problems[row] = str(error)
    for row in set(range(block.start, block.start + len(values))) - {*measures, *block.kept.tolist()}:
        values[row - block.start] = np.nan
    block.matrix.write(block.start, block.first, values)
    names = next(iter(measures.values()), {})
    stacked = {name: np.array([scan[name] for scan in measures.values()]) for name in names}
    if measures:  # For a whole block at once, which costs small scans far less.
        stacked |= quality.from_probes(stacked.pop("probed"), block.recipe.grid)
    return {"rows": np.array(list(measures), np.int64), **stacked, **_problems(problems)}
