"""Harmonises sites as scans are read. What ComBat learned stays in a store, and a task reads its own part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from distmarker.markers.preparation.steps import Index
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB, Matrix

Table = Matrix | np.ndarray
"""A few rows with a column for each voxel."""


def table_at(folder: Folder, rows: int, width: int) -> Matrix:
    """The address of a stored table. Each slab of it is one chunk, which one task writes."""
    return Matrix(folder, (rows, width), (rows, min(SLAB, width)))


def read_table(table: Table, columns: np.ndarray | range) -> np.ndarray:
    """Some columns of a table. The whole stretch that holds them is quicker to read than each alone."""
    if not isinstance(columns, range):
        first = columns.min()
        return read_table(table, range(first, columns.max() + 1)).take(columns - first, 1)
    stretch = slice(columns.start, columns.stop)
    return table.read(np.arange(table.shape[0]), stretch) if isinstance(table, Matrix) else table[:, stretch]


@dataclass(frozen=True)
class SiteEffect:
    """How one site's scans of one modality are brought to the pooled ones."""

    correction: Table
    """Each voxel's scale and shift (2, voxels)."""
    level: float
    """The median level of its scans, where the level counts; otherwise 1."""


@dataclass(frozen=True)
class SiteEffects:
    """All that is known of one modality's sites."""

    pooled: Matrix
    """The rows of `combat.Pooled`: its slopes, and then its SD."""
    level: float
    """What every site's level is brought to."""
    sites: Mapping[str, SiteEffect]

    def adding(self, sites: Mapping[str, SiteEffect]) -> "SiteEffects":
        """The same with more sites."""
        return replace(self, sites={**sites, **self.sites})

    def step(self, sites: np.ndarray, design: np.ndarray) -> "Harmonise":
        """The step for scans from these sites. Those from a site that is not known stay as they are."""
        return Harmonise(self, sites, design[:, 1:].astype(np.float32), range(self.pooled.shape[1]))

    def to_json(self) -> dict[str, Any]:
        """What a model's record says of them."""
        sites = [{"name": name, "level": effect.level} for name, effect in self.sites.items()]
        return {"pooled": self.pooled.shape, "level": self.level, "sites": sites}

    @classmethod
    def at(cls, folder: Folder, saved: Mapping[str, Any]) -> Self:
        """The effects whose tables are in `folder`, from what `to_json` gave."""
        rows, width = saved["pooled"]
        sites = {
            site["name"]: SiteEffect(table_at(folder / f"site-{number}", 2, width), site["level"])
            for number, site in enumerate(saved["sites"])
        }
        return cls(table_at(folder / "pooled", rows, width), saved["level"], sites)


@dataclass(frozen=True)
class Harmonise:
    """The step that removes each scan's site effect, and keeps what its covariates explain."""

    effects: SiteEffects
    sites: np.ndarray
    covariates: np.ndarray
    columns: np.ndarray | range

    def take(self, scans: Index, voxels: Index = slice(None)) -> "Harmonise":
        columns: np.ndarray | range
        if isinstance(voxels, slice):
            columns = self.columns[voxels]
        else:
            columns = self.columns.start + voxels if isinstance(self.columns, range) else self.columns[voxels]
        return Harmonise(self.effects, self.sites[scans], self.covariates[scans], columns)

    def apply(self, values: np.ndarray) -> None:
        slopes = read_table(self.effects.pooled, self.columns)[1:-1] if self.covariates.size else None
        for site in self.effects.sites.keys() & set(self.sites):
            scale, shift = read_table(self.effects.sites[site].correction, self.columns)
            for row in np.flatnonzero(self.sites == site):
                values[row] *= scale
                values[row] += shift
                if slopes is not None:
                    values[row] += (1 - scale) * (self.covariates[row] @ slopes)

    def levels(self, levels: np.ndarray) -> np.ndarray:
        """The scans' levels without their scanners' gains."""
        known, common = self.effects.sites, self.effects.level
        return levels * [common / known[site].level if site in known else 1 for site in self.sites]
