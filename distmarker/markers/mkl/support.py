"""Copies a machine's support scans into its model, so that the model outlives the cohort."""

from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers import moments
from distmarker.markers.costs import batch_bytes
from distmarker.markers.method import Place
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.scans import Scans
from distmarker.markers.shares import divide_up, slabs
from distmarker.markers.split import Split
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB, Matrix

_CHUNK_ROWS = 64
_CHUNKS_AT_ONCE = 8


def support_matrices(folder: Folder, support: int, columns: int, voxels: int) -> tuple[Matrix, Matrix]:
    """A model's adjusted support scans, and the slopes that adjust a scan."""
    width = min(SLAB, voxels)
    scans = Matrix(folder / "support", (support, voxels), (min(_CHUNK_ROWS, support), width))
    return scans, Matrix(folder / "slopes", (columns, voxels), (columns, width))


def saving_stage(name: str, scans: Scans, split: Split) -> Stage:
    """What `save_support` costs."""
    held = batch_bytes(scans, SLAB) + 8 * SLAB * (_CHUNKS_AT_ONCE * _CHUNK_ROWS + split.design.shape[1])
    return Stage(f"Saving {name}", divide_up(scans.width, SLAB), held, 2 * scans.bytes)


def _save_slab(
    targets: tuple[Matrix, Matrix], design: np.ndarray, support: np.ndarray, task: tuple[int, Scans]
) -> None:
    (start, scans), (stored, stored_slopes) = task, targets
    slopes = moments.slopes(scans.batches(), design)
    stored_slopes.write(0, start, slopes)
    for part in slabs(len(support), _CHUNKS_AT_ONCE * stored.chunks[0]):
        rows = support[part]
        stored.write(part.start, start, moments.residual(scans.take(rows).read(), design[rows], slopes))


def save_support(runner: Runner, modality: Prepared, split: Split, support: np.ndarray, place: Place) -> None:
    """Store the adjusted scans at the places `support` among the training rows."""
    assert place.model
    scans, design = modality.scans.take(split.training), split.design[split.training]
    targets = support_matrices(place.model, len(support), design.shape[1], scans.width)
    tasks = {str(slab.start): (slab.start, scans.slab(slab)) for slab in slabs(scans.width, SLAB)}
    save = partial(_save_slab, targets, design, support)
    runner.save(save, tasks, place.scratch / "saved", label=f"Saving {modality.name}")
    for matrix in targets:
        matrix.describe(("row", "voxel"))
