"""Builds a modality's Gram matrix from slabs of the store, in tiles over the scans."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers import products
from distmarker.markers.device import Device
from distmarker.markers.scans import Scans
from distmarker.markers.shares import divide_up, slabs
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB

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
    tasks = divide_up(_TASKS, pairs)
    return slabs(width, SLAB * divide_up(width, SLAB * tasks))


def gram_stage(name: str, scans: Scans, memory: int) -> Stage:
    """What `build_gram` costs. No label enters it, so splits that prepare scans alike share it."""
    rows = len(scans.rows)
    tile = tile_size(rows, memory)
    tiles = divide_up(rows, tile)
    pairs = tiles * (tiles + 1) // 2
    tasks = pairs * (len(stretches(scans.width, pairs)) + 1)
    read, scratch = scans.bytes * tiles, 8 * min(tile, rows) ** 2 * tasks
    return Stage(
        f"Gram matrix of {name}", tasks, tile_bytes(tile, rows), read, scratch, gpu=True, shared=True
    )


def _slab_product(device: str, down: slice, across: slice, slab: Scans) -> np.ndarray:
    left = slab.take(down).read()
    offset = products.offset(
        left[:_OFFSET_ROWS] if down.start == 0 else slab.take(slice(_OFFSET_ROWS)).read()
    )
    left -= offset
    right = left
    if across != down:
        right = slab.take(across).read()
        right -= offset
    return products.product(left, right, device)


def _products(device: Device, task: tuple[Scans, slice, slice]) -> Arrays:
    scans, down, across = task
    total = np.zeros((down.stop - down.start, across.stop - across.start))
    pieces = map(scans.slab, slabs(scans.width, SLAB))
    for product in device.map(partial(_slab_product, device.name, down, across), pieces):
        total += product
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
    device = Device.of(runner, tile_bytes(tile, len(scans.rows)))
    runner.save(partial(_products, device), tasks, parts, label=label, gpu=True)
    runner.save(
        partial(_sum, parts), {name: [f"{name}-{v.start}" for v in along] for name in pairs}, result.folder
    )
    parts.remove()
    return result
