"""A view of some rows and voxels of a cohort, which is what a task is sent in place of the voxels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from distmarker.errors import UserError
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Location
from distmarker.store.grid import Grid
from distmarker.store.matrix import Voxels

TILE = 2**23
"""Bytes read at a time, unless one row of chunks is larger."""
BATCH = 128
_SPAN = 2**28
_LEAST_SPANS = 4


def tile_height(values: Voxels, width: int) -> int:
    """The cohort rows in a tile of this many voxels: whole chunks."""
    return values.chunks[0] * max(1, TILE // (4 * values.chunks[0] * width))


def span_height(values: Voxels, width: int, most_rows: int) -> int:
    """The cohort rows of a task that reads whole scans: whole chunks, and `most_rows` if that allows."""
    rows = min(most_rows, _SPAN // (4 * width), -(-values.shape[0] // _LEAST_SPANS))
    return values.chunks[0] * max(1, rows // values.chunks[0])


def slabs(width: int, step: int) -> list[slice]:
    """Consecutive stretches of `step` that cover `width`."""
    return [slice(start, min(start + step, width)) for start in range(0, width, step)]


@dataclass(frozen=True)
class Scans:
    """Ascending `rows` and a marker's `columns` of a store, each scan divided by its divisor."""

    values: Voxels
    rows: np.ndarray
    columns: np.ndarray | range
    """The store's column of each of the marker's voxels; -1 for one that is background in every scan."""
    divisors: np.ndarray | None = None

    @classmethod
    def at(
        cls, name: str, modality: Modality, rows: np.ndarray, grid: Grid | None, voxels: np.ndarray
    ) -> Self:
        """The view of `voxels` of `grid`, matched with the modality's by their position in space."""
        wanted: np.ndarray | None = voxels
        if grid and modality.grid:
            wanted = modality.grid.find(grid, voxels)
        elif grid or modality.grid or (modality.masked and len(voxels) != len(modality.voxels)):
            wanted = None
        remedy = "Ingest these scans with --like MODEL."
        if wanted is None:
            raise UserError(
                f"The model has {name!r} on {grid or f'{len(voxels)} plain features'}, and the cohort on "
                f"{modality.grid or f'{len(modality.voxels)} plain features'}. {remedy}"
            )
        if np.array_equal(wanted, modality.voxels):
            return cls(modality.values, rows, range(len(wanted)))
        order = np.argsort(modality.voxels, kind="stable")
        columns = order[np.searchsorted(modality.voxels, wanted, sorter=order).clip(max=len(order) - 1)]
        absent = modality.voxels[columns] != wanted
        if lacking := np.count_nonzero(absent if modality.masked else wanted < 0):
            raise UserError(
                f"The cohort lacks {lacking:,} of the model's {len(voxels):,} voxels of {name!r}. {remedy}"
            )
        return cls(modality.values, rows, np.where(absent, -1, columns).astype(np.int32))

    @property
    def width(self) -> int:
        """The number of voxels."""
        return len(self.columns)

    def slab(self, voxels: slice) -> "Scans":
        """The view of a stretch of the voxels."""
        return replace(self, columns=self.columns[voxels])

    def take(self, places: np.ndarray | slice) -> "Scans":
        """The view of some of the scans."""
        return replace(
            self, rows=self.rows[places], divisors=None if self.divisors is None else self.divisors[places]
        )

    def spans(self, height: int) -> list[slice]:
        """The places of the scans within each `height` rows of the store, so that no chunk is read twice."""
        edges = [0, *(np.flatnonzero(np.diff(self.rows // height)) + 1).tolist(), len(self.rows)]
        return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]

    def read(self, out: np.ndarray | None = None) -> np.ndarray:
        """The values (scans, voxels), in `out` or a new float32 array."""
        if isinstance(self.columns, range):
            tile = self.values.read(self.rows, slice(self.columns.start, self.columns.stop), out)
        else:
            background = self.columns < 0
            stored = np.where(background, max(self.columns.max(), 0), self.columns)
            tile = self.values.read(self.rows, stored, out)
            tile[:, background] = 0
        return tile if self.divisors is None else divide(tile, self.divisors)

    def tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Read the scans along the store's chunks: each tile's places, and its values until the next."""
        height = tile_height(self.values, self.width)
        room = np.empty((min(height, len(self.rows)), self.width), np.float32)
        for span in self.spans(height):
            yield span, self.take(span).read(room[: span.stop - span.start])

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Like `tiles`, but of fixed size, so that sums over scans round alike however they are stored."""
        for span in slabs(len(self.rows), BATCH):
            yield span, self.take(span).read()


def divide(tile: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Divide each scan by its level, in place. An empty scan stays as it is."""
    tile /= np.where(levels > 0, levels, 1).astype(np.float32)[:, None]
    return tile


class Gathering:
    """Picks columns out of tiles, with zeros for -1."""

    def __init__(self, columns: np.ndarray) -> None:
        self._columns, self._padding = np.maximum(columns, 0, dtype=np.intp), np.flatnonzero(columns < 0)

    def __call__(self, tile: np.ndarray, out: np.ndarray) -> None:
        tile.take(self._columns, 1, out, "clip")  # "raise" would buffer `out`.
        out[:, self._padding] = 0


def open_cohort(cohort: Location | Cohort) -> Cohort:
    """The cohort at a path, or the one given."""
    return cohort if isinstance(cohort, Cohort) else Cohort.open(cohort)
