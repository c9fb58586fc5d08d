"""Copies the blocks' prepared voxels once, so that a bundle of learners reads its own and no others."""

from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.rda.ensemble import Ensemble
from distmarker.markers.scans import Picker, Scans, span_height
from distmarker.store.folder import Folder
from distmarker.store.matrix import Matrix

_TASK_BYTES = 2**26


def regrouped_matrix(scans: Scans, ensemble: Ensemble, covered: int, folder: Folder) -> Matrix:
    """The scratch array with the cohort's rows: a column of chunks for each bundle, then `covered` voxels."""
    width = ensemble.per_bundle * ensemble.size
    total = len(ensemble.bundles) * width + covered
    height = span_height(scans.values, scans.width, _TASK_BYTES // (4 * total))
    return Matrix(folder, (scans.values.shape[0], total), (height, width))


def _copy_span(columns: np.ndarray, target: Matrix, scans: Scans) -> None:
    height, pick = target.chunks[0], Picker(columns)
    rows = np.zeros((height, len(columns)), np.float32)
    for tile in scans.tiles():
        for number, row in enumerate(scans.rows[tile.places] % height):
            pick(tile.take(slice(number, number + 1)), rows[row : row + 1])
    target.write(int(scans.rows[0]) // height * height, 0, rows)


def regroup(
    runner: Runner,
    modality: Prepared,
    ensemble: Ensemble,
    blocks: np.ndarray,
    covered: np.ndarray,
    scratch: Folder,
) -> Matrix:
    """Write the voxels of `blocks` (blocks, size) and of the cover, for every row of the split."""
    scans = modality.scans
    target = regrouped_matrix(scans, ensemble, covered.size, scratch)
    tasks = {str(span.start): scans.take(span) for span in scans.spans(target.chunks[0])}
    copy = partial(_copy_span, np.append(ensemble.bundled(blocks), covered).astype(np.int32), target)
    runner.save(copy, tasks, scratch / "done", label=f"Gathering blocks of {modality.name}")
    return target
