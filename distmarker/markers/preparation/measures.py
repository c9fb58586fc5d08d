"""Each scan's level and sampled voxels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation import levels, typicality
from distmarker.markers.scans import Scans, by_span
from distmarker.markers.shares import divide_up
from distmarker.settings.markers import MarkerSettings
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Arrays, Folder

_MOST_TYPICAL = 1000
_MOST_RECALLED = 10_000
"""Rows whose previews the client may hold."""


def measure_tile(tile: np.ndarray, reference: np.ndarray, sampled: np.ndarray) -> Arrays:
    """The levels of unscaled scans, and the voxels by which they are compared with the training set."""
    return {"levels": levels.measure(tile, reference), "sample": tile[:, sampled]}


def stacked(parts: list[Arrays]) -> Arrays:
    """Join batches' arrays along their rows."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _measure(reference: np.ndarray, scans: Scans) -> Arrays:
    sampled = typicality.sampled(scans.width)
    return stacked([measure_tile(tile.stored, reference, sampled) for tile in scans.tiles()])


def measured_by_ingest(cohort: Cohort, name: str, settings: MarkerSettings) -> bool:
    """Whether quality control has recorded what `_measure` would find, which spares a read of the cohort."""
    modality = cohort.modalities[name]
    if modality.quality is None or not modality.masked or settings.reference or len(cohort) > _MOST_RECALLED:
        return False
    # Smoothing or resampling fills in voxels that it counts as missing.
    return not (cohort.preparation and modality.quality["not_finite"].any())


@dataclass(frozen=True)
class Measures:
    """The address of the measures of unprepared `scans`, which are saved a span of scans at a time."""

    name: str
    scans: Scans
    folder: Folder

    @property
    def columns(self) -> np.ndarray:
        """The sampled voxels."""
        return typicality.sampled(self.scans.width)

    def recall(self, cohort: Cohort) -> None:
        """Save what `take` would, from quality control's record."""
        done = self.folder.names()
        tasks = {task: part.rows for task, part in by_span(self.scans).items() if f"{task}.npz" not in done}
        if not tasks:
            return
        quality, previews = cohort.modalities[self.name].quality, cohort.previews(self.name)
        assert quality is not None
        order = np.argsort(previews["columns"])
        if np.array_equal(previews["columns"][order], self.columns):
            found = (quality["level"] * (1 - quality["missing"])).to_numpy()
            for task, rows in tasks.items():
                self.folder.save(task, {"levels": found[rows], "sample": previews["samples"][rows][:, order]})

    def take(self, runner: Runner, reference: np.ndarray) -> None:
        """Save the measures that are not there yet."""
        runner.save(
            partial(_measure, reference), by_span(self.scans), self.folder, label=f"Measuring {self.name}"
        )

    def parts(self, *keys: str) -> Iterator[Arrays]:
        """Each span's `levels` and `sample`, or only `keys`."""
        return (self.folder.load(task, *keys) for task in by_span(self.scans))

    def levels(self) -> np.ndarray:
        """Every scan's level. It is NaN for features with a gap."""
        return stacked(list(self.parts("levels")))["levels"]

    def of(self, places: np.ndarray) -> Arrays:
        """The measures and `places` of the scans at these places, or of an even thousand of them."""
        chosen, start, parts = places[:: divide_up(len(places), _MOST_TYPICAL)], 0, []
        for part in self.parts():
            inside = np.isin(start + np.arange(len(part["levels"])), chosen)
            parts.append({key: values[inside] for key, values in part.items()})
            start += len(inside)
        return stacked(parts) | {"places": chosen}
