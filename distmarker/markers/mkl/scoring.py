"""Runs a stored kernel machine on new scans, by comparing them with its support scans."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers import moments
from distmarker.markers.gram import stretches
from distmarker.markers.method import Scorer
from distmarker.markers.mkl.support import support_matrices
from distmarker.markers.mkl.svm import Machine
from distmarker.markers.products import Products
from distmarker.markers.scans import Scans, widened
from distmarker.markers.shares import slabs
from distmarker.store.folder import Folder
from distmarker.store.matrix import SLAB

_ROWS = 512
_STAGE = "Comparing with the support scans"


def _products(
    support: int, task: tuple[Folder, int, int, Scans, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The products with the support scans, and the squared norms, over the voxels from `start`."""
    folder, voxels, start, scans, design = task
    stored, slopes = support_matrices(folder, support, design.shape[1], voxels)
    inner, norms = np.zeros((len(design), support)), np.zeros(len(design))
    for slab in slabs(scans.width, SLAB):
        columns = slice(start + slab.start, start + slab.stop)
        own_slopes = slopes.read(np.arange(design.shape[1]), columns)
        x = widened(moments.residual(scans.slab(slab).read(), design, own_slopes), voxels)
        norms += np.vecdot(x, x)
        for part in slabs(support, _ROWS):
            inner[:, part] += x @ stored.read(np.arange(part.start, part.stop), columns).T
    return inner, norms


class MklScorer(Scorer):
    """The machine's decision value."""

    def output(
        self, runner: Runner, scans: Sequence[Scans], design: np.ndarray, read: np.ndarray
    ) -> np.ndarray:
        fields, support = self.stored.folder.load("machine"), self.stored.details["support"]
        support_norms = fields.pop("norms")
        machine = Machine(**fields)  # type: ignore[arg-type]
        runner.require(_STAGE, _ROWS * (16 * SLAB + 24 * support))
        batches = slabs(len(design), _ROWS)
        along = [stretches(each.width, len(batches)) for each in scans]
        tasks = [
            (modality.folder, each.width, voxels.start, each.take(rows).slab(voxels), design[rows])
            for rows in batches
            for modality, each, parts in zip(self.stored.modalities, scans, along, strict=True)
            for voxels in parts
        ]
        results, raw = runner.map(partial(_products, support), tasks, label=_STAGE), []
        for _ in batches:
            products = []
            for parts, column_norms in zip(along, support_norms, strict=True):
                inners, norms = zip(*(next(results) for _ in parts), strict=True)
                products.append(Products(np.sum(inners, 0), np.sum(norms, 0), column_norms))
            raw.append(machine.decide(products))
        next(results, None)  # Ends the progress bar.
        return np.concatenate(raw)
