"""A view of some rows and voxels of a cohort, which is what a task is sent in place of the voxels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from distmarker.errors import UserError
from distmarker.markers.preparation.steps import Index, Step
from distmarker.markers.shares import divide_up, slabs
from distmarker.store.cohort import Modality
from distmarker.store.grid import Grid
from distmarker.store.matrix import Voxels

TILE = 2**23
"""Bytes read at a time, unless one row of chunks is larger."""
BATCH = 128
SPAN_ROWS = 1024
_SPAN_BYTES = 2**28
_LEAST_SPANS = 4
_FEW_VOXELS = 256


def tile_height(values: Voxels, width: int) -> int:
    """The cohort rows in a tile of this many voxels: whole chunks."""
    return values.chunks[0] * max(1, TILE // (4 * values.chunks[0] * width))


def span_height(values: Voxels, width: int, most_rows: int) -> int:
    """The cohort rows of a task that reads whole scans: whole chunks, and `most_rows` if that allows."""
    rows = min(most_rows, _SPAN_BYTES // (4 * width), divide_up(values.shape[0], _LEAST_SPANS))
    return values.chunks[0] * max(1, rows // values.chunks[0])


def widened(values: np.ndarray, voxels: int) -> np.ndarray:
    """Float64 where it costs nothing. In float32, a score moves by about 1e-7 with its batch's size."""
    return values.astype(float) if voxels <= _FEW_VOXELS else values


def _narrowed(
    steps: tuple[Step, ...], scans: Index = slice(None), voxels: Index = slice(None)
) -> tuple[Step, ...]:
    return tuple(step.take(scans, voxels) for step in steps)


def _applied(steps: tuple[Step, ...], values: np.ndarray) -> np.ndarray:
    for step in steps:
        step.apply(values)
    return values


@dataclass(frozen=True)
class Tile:
    """Some scans as stored, with the steps that prepare them. It is valid until the next is read."""

    places: slice
    stored: np.ndarray
    steps: tuple[Step, ...]

    def take(self, scans: slice) -> "Tile":
        """Some of its scans."""
        places = range(self.places.start, self.places.stop)[scans]
        return Tile(slice(places.start, places.stop), self.stored[scans], _narrowed(self.steps, scans))

    def prepared(self) -> np.ndarray:
        """The prepared values (scans, voxels), which overwrite the stored ones."""
        return _applied(self.steps, self.stored)


class Picker:
    """Picks voxels out of tiles and prepares those alone, with zeros for -1."""

    def __init__(self, columns: np.ndarray) -> None:
        self._columns, self._padding = np.maximum(columns, 0, dtype=np.intp), np.flatnonzero(columns < 0)

    def __call__(self, tile: Tile, out: np.ndarray) -> None:
        tile.stored.take(self._columns, 1, out, "clip")  # "raise" would buffer `out`.
        _applied(_narrowed(tile.steps, voxels=self._columns), out)[:, self._padding] = 0


@dataclass(frozen=True)
class Scans:
    """Ascending `rows` and a marker's `columns` of a store, prepared by `steps` as they are read."""

    values: Voxels
    rows: np.ndarray
    columns: np.ndarray | range
    """The store's column of each of the marker's voxels; -1 for one that is background in every scan."""
    steps: tuple[Step, ...] = ()
    roughness: np.ndarray | None = None
    """Each scan's, where ingest measured it."""

    @classmethod
    def whole(cls, modality: Modality, rows: np.ndarray) -> Self:
        """The view of all of a modality's voxels."""
        roughness = None if modality.roughness is None else modality.roughness[rows]
        return cls(modality.values, rows, range(len(modality.voxels)), roughness=roughness)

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
            return cls.whole(modality, rows)
        order = np.argsort(modality.voxels, kind="stable")
        columns = order[np.searchsorted(modality.voxels, wanted, sorter=order).clip(max=len(order) - 1)]
        absent = modality.voxels[columns] != wanted
        if lacking := np.count_nonzero(absent if modality.masked else wanted < 0):
            raise UserError(
                f"The cohort lacks {lacking:,} of the model's {len(voxels):,} voxels of {name!r}. {remedy}"
            )
        return replace(cls.whole(modality, rows), columns=np.where(absent, -1, columns).astype(np.int32))

    @property
    def width(self) -> int:
        """The number of voxels."""
        return len(self.columns)

    @property
    def bytes(self) -> int:
        """What one pass over them reads."""
        return 4 * len(self.rows) * self.width

    def slab(self, voxels: slice) -> "Scans":
        """The view of a stretch of the voxels."""
        return replace(self, columns=self.columns[voxels], steps=_narrowed(self.steps, voxels=voxels))

    def take(self, places: np.ndarray | slice) -> "Scans":
        """The view of some of the scans."""
        roughness = None if self.roughness is None else self.roughness[places]
        return replace(self, rows=self.rows[places], steps=_narrowed(self.steps, places), roughness=roughness)

    def spans(self, height: int) -> list[slice]:
        """The places of the scans within each `height` rows of the store, so that no chunk is read twice."""
        edges = [0, *(np.flatnonzero(np.diff(self.rows // height)) + 1).tolist(), len(self.rows)]
        return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]

    def read(self, out: np.ndarray | None = None) -> np.ndarray:
        """The prepared values (scans, voxels), in `out` or a new float32 array."""
        if isinstance(self.columns, range):
            tile = self.values.read(self.rows, slice(self.columns.start, self.columns.stop), out)
        else:
            background = self.columns < 0
            stored = np.where(background, max(self.columns.max(), 0), self.columns)
            tile = self.values.read(self.rows, stored, out)
            tile[:, background] = 0
        return _applied(self.steps, tile)

    def tiles(self) -> Iterator[Tile]:
        """Read the scans along the store's chunks."""
        height = tile_height(self.values, self.width)
        room = np.empty((min(height, len(self.rows)), self.width), np.float32)
        for span in self.spans(height):
            some = self.take(span)
            yield Tile(span, replace(some, steps=()).read(room[: len(some.rows)]), some.steps)

    def batches(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Places and prepared values, in a fixed size, so that sums round alike however scans are stored."""
        for span in slabs(len(self.rows), BATCH):
            yield span, self.take(span).read()


def by_span(scans: Scans) -> dict[str, Scans]:
    """Tasks that each read whole scans, named by the place of their first."""
    spans = scans.spans(span_height(scans.values, scans.width, SPAN_ROWS))
    return {str(span.start): scans.take(span) for span in spans}
