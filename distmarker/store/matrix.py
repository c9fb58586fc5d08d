"""A float32 Zarr array of scans by voxels, read and written a chunk at a time.

Zarr writes the metadata, and any Zarr reader opens the array. Chunks bypass it, because Zarr reads a
missing chunk as the fill value and does not say which chunk failed its checksum.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from distmarker.store.folder import Folder

SLAB = 16384
"""Voxels per chunk. With 16 scans, a chunk is 1 MiB."""


class Voxels(Protocol):
    """Scans by voxels, wherever they are kept."""

    @property
    def shape(self) -> tuple[int, int]:
        """Scans and voxels."""

    @property
    def chunks(self) -> tuple[int, int]:
        """The smallest tile that can be read."""

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill `out`, or a new float32 array (rows, columns), in the order asked for."""


def checked_chunk(folder: Folder, name: str) -> np.ndarray:
    """A chunk's bytes, less the checksum that they have passed."""
    return folder.read_chunk(name)[:-4]


def _by_chunk(
    index: np.ndarray | range, size: int
) -> Iterator[tuple[int, np.ndarray | slice, np.ndarray | slice]]:
    """Yield each chunk that `index` touches, the places inside it, and their places in `index`."""

    def compact(places: np.ndarray) -> np.ndarray | slice:
        in_a_run = places[-1] - places[0] == len(places) - 1 and (np.diff(places) == 1).all()
        return slice(places[0], places[-1] + 1) if in_a_run else places

    if isinstance(index, range):
        for number in range(index.start // size, -(-index.stop // size)):
            start, stop = max(index.start, number * size), min(index.stop, (number + 1) * size)
            yield (
                number,
                slice(start - number * size, stop - number * size),
                slice(start - index.start, stop - index.start),
            )
    elif len(index):
        chunk = index // size
        order = np.argsort(chunk, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(chunk[order])) + 1):
            yield int(chunk[places[0]]), compact(index[places] % size), compact(places)


@dataclass(frozen=True)
class Matrix:
    """The address and shape of a stored array; cheap to send to a worker."""

    folder: Folder
    shape: tuple[int, int]
    chunks: tuple[int, int]

    def metadata(self, dimensions: tuple[str, str]) -> dict[str, Any]:
        """The arguments with which Zarr creates this array."""
        from zarr.codecs import Crc32cCodec

        return {
            "shape": self.shape,
            "chunks": self.chunks,
            "dtype": "<f4",
            "fill_value": np.nan,
            "compressors": Crc32cCodec(),
            "dimension_names": dimensions,
        }

    def describe(self, dimensions: tuple[str, str]) -> None:
        """Write the array's Zarr metadata."""
        import zarr

        documents: dict = {}
        zarr.create_array(documents, **self.metadata(dimensions))
        self.folder.write("zarr.json", documents["zarr.json"].to_bytes())

    def _tiles(self, row: int, column: int, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        height, width = self.chunks
        assert row % height == 0 and column % width == 0
        for i in range(0, values.shape[0], height):
            for j in range(0, values.shape[1], width):
                tile = values[i : i + height, j : j + width]
                if tile.shape != self.chunks:
                    padding = [(0, height - tile.shape[0]), (0, width - tile.shape[1])]
                    tile = np.pad(tile, padding, constant_values=np.nan)
                content = np.ascontiguousarray(tile, "<f4").reshape(-1).view(np.uint8)
                yield f"c/{(row + i) // height}/{(column + j) // width}", content

    def write(self, row: int, column: int, values: np.ndarray) -> None:
        """Write whole chunks from the corner (`row`, `column`). Each chunk must have one writer."""
        self.folder.write_chunks(self._tiles(row, column, values))

    def chunk(self, i: int, j: int) -> np.ndarray:
        """Read and check one chunk."""
        name = f"c/{i}/{j}"
        content = checked_chunk(self.folder, name)
        if len(content) != 4 * self.chunks[0] * self.chunks[1]:
            raise self.folder.damaged(name, "has the wrong size")
        return content.view("<f4").reshape(self.chunks)

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Fill `out`, or a new array (rows, columns), in the order asked for, reading each chunk once."""
        index = range(self.shape[1])[columns] if isinstance(columns, slice) else columns
        index = np.array(index) if isinstance(index, range) and index.step != 1 else index
        out = np.empty((len(rows), len(index)), np.float32) if out is None else out
        across = list(_by_chunk(index, self.chunks[1]))
        tiles = [(down, along) for down in _by_chunk(rows, self.chunks[0]) for along in across]

        def copy(tile: tuple) -> None:
            (i, from_rows, to_rows), (j, from_columns, to_columns) = tile
            values = self.chunk(i, j)[from_rows]
            values = (
                values[:, from_columns] if isinstance(from_columns, slice) else values.take(from_columns, 1)
            )
            scattered = not isinstance(to_rows, slice) and not isinstance(to_columns, slice)
            out[to_rows[:, None] if scattered else to_rows, to_columns] = values

        if self.folder.is_local:
            for tile in tiles:
                copy(tile)
        else:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(copy, tiles))
        return out
