"""The mask of a modality that was ingested without one, from the training scans."""

import numpy as np

from distmarker.cluster import Runner
from distmarker.errors import UserError
from distmarker.markers.scans import Scans, by_span
from distmarker.store.cohort import Modality
from distmarker.store.folder import Arrays, Folder

_FOREGROUND = 1 / 8
"""A voxel is foreground in a scan above this share of the mean of that scan's non-zero voxels."""
_IN_MASK = 1 / 4
"""The share of training scans in which a voxel must be foreground."""


def _count_foreground(scans: Scans) -> Arrays:
    counts = np.zeros(scans.width, np.uint16)
    for tile in scans.tiles():
        for scan in np.abs(tile.stored, out=tile.stored):
            counts += scan > np.float32(_FOREGROUND * scan.sum(dtype=float) / max(1, np.count_nonzero(scan)))
    return {"counts": counts}


def derive_mask(
    runner: Runner, name: str, modality: Modality, rows: np.ndarray, scratch: Folder
) -> np.ndarray:
    """The modality's voxels that are foreground in enough of the cohort's `rows`."""
    tasks = by_span(Scans.whole(modality, rows))
    runner.save(_count_foreground, tasks, scratch, label=f"Masking {name}")
    counts = sum(scratch.load(task)["counts"].astype(np.int32) for task in tasks)
    if not np.any(counts >= _IN_MASK * len(rows)):
        raise UserError(
            f"The training scans of {name!r} share no foreground. Check that they are registered."
        )
    return modality.voxels[counts >= _IN_MASK * len(rows)]
