"""Builds a modality's Gram matrix from slabs of the store, in tiles over the scans."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.device import resolve
from distmarker.mkl import gram
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB
from distmarker.workflows.marker.scans import Scans, slabs

_TILES = (2048, 1024, 512, 256)
_TASKS = 16
_OFFSET_ROWS = 9


def tile_bytes(tile: int, scans: int) -> int:
    """The most that a task holds: one or two tiles of a slab, and their product in three forms."""
    rows = min(tile, scans)
    return 4 * rows * SLAB * (1 if scans <= tile else 2) + 28 * rows**2 + 2**24


def tile_size(scans: int, memory: int) -> int:
    """The most scans per tile that a task's memory allows."""
    return next((tile for tile in _TILES if tile_bytes(tile, scans) <= memory), _TILES[-1])


def stretches(width: int, pairs: int) -> list[slice]:
    """The whole slabs that each task of a pair of tiles sums over."""
    return slabs(width, SLAB * -(-width // (SLAB * -(-_TASKS // pairs))))


def _products(device: str, task: tuple[Scans, slice, slice]) -> Arrays:
    scans, down, across = task
    device, total = resolve(device), np.zeros((down.stop - down.start, across.stop - across.start))
    for voxels in slabs(scans.width, SLAB):
        slab = scans.slab(voxels)
        left = slab.take(down).read()
        offset = gram.offset(
            left[:_OFFSET_ROWS] if down.start == 0 else slab.take(slice(_OFFSET_ROWS)).read()
        )
        left -= offset
        right = left
        if across != down:
            right = slab.take(across).read()
            right -= offset
        total += gram.product(left, right, device)
        del left, right
    return {"product": total}


def _sum(folder: Folder, names: list[str]) -> Arrays:
    return {"product": np.asarray(sum(folder.load(name)["product"] for name in names))}


def _name(down: slice, across: slice) -> str:
    return f"{down.start}-{across.start}"


@dataclass(frozen=True)
class Gram:
    """The address of a Gram matrix, which has an arbitrary offset until the scans are centred."""

    folder: Folder
    scans: int
    tile: int

    @property
    def pairs(self) -> list[tuple[slice, slice]]:
        """The tiles on and above the diagonal."""
        return list(combinations_with_replacement(slabs(self.scans, self.tile), 2))

    def load(self) -> np.ndarray:
        """The whole matrix, in float64."""
        whole = np.empty((self.scans, self.scans))
        for down, across in self.pairs:
            whole[down, across] = self.folder.load(_name(down, across))["product"]
            whole[across, down] = whole[down, across].T
        return whole


def build_gram(runner: Runner, scans: Scans, scratch: Folder, label: str = "") -> Gram:
    """Build the Gram matrix, or find it already built."""
    tile = tile_size(len(scans.rows), runner.memory)
    result = Gram(scratch / f"gram-{tile}", len(scans.rows), tile)
    parts, done = result.folder / "parts", set(result.folder.names())
    pairs = {_name(*pair): pair for pair in result.pairs if f"{_name(*pair)}.npz" not in done}
    along = stretches(scans.width, len(result.pairs))
    tasks = {
        f"{name}-{voxels.start}": (scans.slab(voxels), *pair)
        for name, pair in pairs.items()
        for voxels in along
    }
    runner.save(partial(_products, runner.device), tasks, parts, label=label, gpu=True)
    runner.save(
        partial(_sum, parts), {name: [f"{name}-{v.start}" for v in along] for name in pairs}, result.folder
    )
    parts.remove()
    return result
