"""A view of some rows of a cohort."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import fingerprint
from distmarker.store.matrix import Voxels


@dataclass(frozen=True)
class _Rows:
    whole: Voxels
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.whole.shape[1]

    @property
    def chunks(self) -> tuple[int, int]:
        return self.whole.chunks

    def read(
        self, rows: np.ndarray, columns: np.ndarray | slice, out: np.ndarray | None = None
    ) -> np.ndarray:
        return self.whole.read(self.rows[rows], columns, out)


def _modality_rows(modality: Modality, rows: np.ndarray) -> Modality:
    return replace(
        modality,
        present=modality.present[rows],
        digests=modality.digests[rows],
        values=_Rows(modality.values, rows),
        originals=None if modality.originals is None else modality.originals[rows],
        roughness=None if modality.roughness is None else modality.roughness[rows],
        quality=None,
        stamps=None,
    )


def cohort_rows(cohort: Cohort, chosen: Any) -> Cohort:
    """A view of the rows that an index, a slice or a boolean array picks. No voxel is read."""
    rows = np.atleast_1d(np.arange(len(cohort))[chosen])
    modalities = {name: _modality_rows(modality, rows) for name, modality in cohort.modalities.items()}
    return replace(
        cohort,
        fingerprint=fingerprint(cohort.fingerprint, rows),
        subjects=cohort.subjects[rows],
        sessions=cohort.sessions[rows],
        table=cohort.table.iloc[rows].reset_index(drop=True),
        modalities=modalities,
    )
