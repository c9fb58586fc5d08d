"""The layout of a stored marker, as far as it is common to all methods."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distmarker.store.features import Features
from distmarker.store.folder import Folder, Location
from distmarker.store.grid import Grid
from distmarker.store.record import Record
from distmarker.store.result import open_result


def modality_folder(model: Folder, number: int) -> Folder:
    """Where a model keeps what it learned from its `number`th modality."""
    return model / f"modality-{number}"


def cohort_address(model: Folder, cohort: Folder) -> str:
    """How a model names its training cohort. One that lies beside it is named alone, so both can be moved."""
    parent, name = Folder.beside(cohort.url)
    return name if parent.url == Folder.beside(model.url)[0].url else cohort.url


@dataclass(frozen=True)
class Model:
    """A finished marker."""

    folder: Folder
    record: Record

    @classmethod
    def open(cls, path: Location) -> Self:
        """Open a marker, reading only its record."""
        return cls(*open_result(path, "marker"))

    @property
    def preparation(self) -> dict[str, Any]:
        """How the training cohort's scans were smoothed and resampled."""
        return self.record["preparation"]

    @property
    def grids(self) -> dict[str, Grid | None]:
        """Each modality's grid, in order; None for a plain array."""
        return {m["name"]: m["grid"] and Grid.from_json(m["grid"]) for m in self.record["modalities"]}

    def training_cohort(self) -> str | None:
        """Where the model found its training cohort, if it says."""
        address = self.folder.read_json("training.json").get("cohort")
        is_beside = address and os.path.basename(address) == address
        return Folder.beside(self.folder.url)[0].address(address) if is_beside else address

    def modality(self, name: str) -> Folder:
        """The folder of one modality."""
        return modality_folder(self.folder, list(self.grids).index(name))

    def features(self, name: str) -> Features | None:
        """The columns that it learned from in one modality, if they were ingested as features."""
        named = self.record["modalities"][list(self.grids).index(name)].get("named")
        return Features.from_json(self.modality(name).read_json("features.json")) if named else None

    def voxels(self, name: str) -> np.ndarray:
        """The modality's mask, as ascending flat indices into its grid."""
        return self.modality(name).load("mask")["voxels"]
