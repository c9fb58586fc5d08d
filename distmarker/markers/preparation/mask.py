"""The mask of a modality that was ingested without one, from the training scans."""

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation.kinds import foreground_counts, is_sparse
from distmarker.markers.scans import Scans, by_span
from distmarker.store.cohort import Modality
from distmarker.store.folder import Arrays, Folder

_IN_MASK = 1 / 4
"""The share of training scans in which a voxel must be foreground."""


def _count_foreground(scans: Scans) -> Arrays:
    return {"counts": np.asarray(sum(foreground_counts(tile.stored) for tile in scans.tiles()))}


def derive_mask(
    runner: Runner, name: str, modality: Modality, rows: np.ndarray, scratch: Folder
) -> np.ndarray | None:
    """The modality's voxels that are foreground in enough of the cohort's `rows`.

    Sparse maps get None, and keep every voxel, since each counts toward a map's volume.
    """
    tasks = by_span(Scans.whole(modality, rows))
    runner.save(_count_foreground, tasks, scratch, label=f"Masking {name}")
    counts = np.asarray(sum(scratch.load(task)["counts"].astype(np.int32) for task in tasks))
    if is_sparse(counts, len(rows)):
        return None
    return modality.voxels[counts >= _IN_MASK * len(rows)]
