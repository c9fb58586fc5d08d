"""Reads candidates' scans and features into the columns that a model learned from."""

import logging
from dataclasses import dataclass

import numpy as np

from distmarker.cohorts.ingest.scan import ScanRecipe, empty_scan, read_scan
from distmarker.errors import UserError
from distmarker.inputs.features import read_array
from distmarker.inputs.images import read_header
from distmarker.inputs.tables import MissingCodes
from distmarker.screening.candidates import Candidates
from distmarker.store.features import Features
from distmarker.store.model import Model

log = logging.getLogger("distmarker")


@dataclass(frozen=True, eq=False)
class _Images:
    """Scans, which are prepared as `ingest --like` prepares them."""

    urls: list[str]
    recipe: ScanRecipe
    resamples: bool
    voxels: np.ndarray

    def read(self, row: int) -> np.ndarray:
        url, grid = self.urls[row], self.recipe.grid
        header = read_header(url)
        if not (self.resamples or header.grid.matches(grid)):
            raise UserError(f"{url} has {header.grid}, and the rule needs it registered to {grid}.")
        if not header.oriented:
            log.warning("%s does not say clearly which side is left, and is read as nibabel reads it.", url)
        values = read_scan(url, self.recipe).values.ravel()[self.voxels]
        if not values.any():
            raise empty_scan(url)
        return values


@dataclass(frozen=True, eq=False)
class _Arrays:
    """Features that have positions and no names, as one .npy file for each candidate."""

    urls: list[str]
    width: int
    columns: np.ndarray

    def read(self, row: int) -> np.ndarray:
        url = self.urls[row]
        values = read_array(url).ravel()
        if len(values) != self.width:
            raise UserError(f"{url} has {len(values):,} values, and the rule needs {self.width:,}.")
        if gaps := np.count_nonzero(~np.isfinite(values := values[self.columns])):
            raise UserError(f"{url} lacks {gaps:,} of its values.")
        return values


@dataclass(frozen=True, eq=False)
class _Columns:
    """Features that are columns of the table."""

    values: np.ndarray

    def read(self, row: int) -> np.ndarray:
        return self.values[row]


Source = _Images | _Arrays | _Columns
"""`read(row)` gives one candidate's values, or raises a `UserError` that says what is wrong with them."""


def _columns(candidates: Candidates, features: Features, codes: MissingCodes) -> _Columns:
    """A value that is doubted is a gap, which the model fills as `score` does."""
    values, sources = np.empty((len(candidates), len(features))), list(dict.fromkeys(features.sources))
    places: dict[str, list[int]] = {}
    for place, source in enumerate(features.sources):
        places.setdefault(source, []).append(place)
    for source, column in zip(sources, candidates.spellings(sources), strict=True):
        own = places[source]
        if features.categories[own[0]]:
            levels = [features.names[place].removeprefix(f"{source}=") for place in own]
            keys = candidates.categories(column, codes, levels)[:, None]
            values[:, own] = np.where(keys == "", np.nan, keys == np.array(levels, object))
        else:
            values[:, own[0]] = candidates.numbers(column, codes)
    return _Columns(values)


def open_source(
    candidates: Candidates, model: Model, name: str, codes: MissingCodes
) -> tuple[Source, np.ndarray]:
    """Where one of a model's modalities is read from, and which candidates have it."""
    grid, features, voxels = model.grids[name], model.features(name), model.voxels(name)
    if features and not features.array_width:
        return _columns(candidates, features, codes), np.ones(len(candidates), bool)
    urls = candidates.files(name)
    present = np.array([bool(url) for url in urls])
    if grid:
        recipe = ScanRecipe.of(grid, model.preparation)
        return _Images(urls, recipe, "resample" in model.preparation, voxels), present
    if features:
        voxels = Features.numbered(features.array_width).find(features)
    return _Arrays(urls, features.array_width if features else len(voxels), voxels), present
