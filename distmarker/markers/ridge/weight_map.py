"""A ridge's one weight per voxel, which is all that its model keeps of the training scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.plan import Stage
from distmarker.markers import moments
from distmarker.markers.costs import batch_bytes
from distmarker.markers.method import Reader, Scorer, StoredModality
from distmarker.markers.preparation.covariates import least_squares
from distmarker.markers.preparation.prepare import Prepared
from distmarker.markers.scans import Scans, Tile
from distmarker.markers.shares import divide_up, slabs
from distmarker.markers.split import Split
from distmarker.store.folder import Arrays, Folder
from distmarker.store.matrix import SLAB

_WIDTH = 2 * SLAB


def mapping_stage(name: str, scans: Scans, split: Split) -> Stage:
    """What `weight_map` costs."""
    held = batch_bytes(scans, _WIDTH) + 32 * _WIDTH * (1 + split.design.shape[1])
    return Stage(
        f"Weighing voxels of {name}", divide_up(scans.width, _WIDTH), held, scans.bytes, 4 * scans.width
    )


def _slab(coefficients: np.ndarray, design: np.ndarray, scans: Scans) -> Arrays:
    # The coefficients sum to zero against the design, so the scans need no adjusting first.
    sums, first = moments.combinations(scans.batches(), np.vstack([coefficients, least_squares(design)]))
    weights, slopes = sums[0].astype(np.float32), sums[1:]
    slopes[0] += first
    return {"weights": weights, "offsets": slopes @ weights}


def weight_map(
    runner: Runner, modality: Prepared, split: Split, coefficients: np.ndarray, scratch: Folder
) -> Arrays:
    """The raw output is a scan times `weights`, less its row of the design times `offsets`."""
    scans = modality.scans.take(split.training)
    tasks = {str(slab.start): scans.slab(slab) for slab in slabs(scans.width, _WIDTH)}
    weigh = partial(_slab, coefficients, split.design[split.training])
    runner.save(weigh, tasks, scratch, label=f"Weighing voxels of {modality.name}")
    parts = [scratch.load(name) for name in tasks]
    return {
        "weights": np.concatenate([part["weights"] for part in parts]),
        "offsets": np.sum([part["offsets"] for part in parts], 0),
    }


@dataclass(frozen=True)
class _WeightedSum:
    folder: Folder
    voxels: int

    def memory(self) -> tuple[int, int]:
        return 24 * self.voxels, 8

    def __call__(self, tiles: Iterator[Tile], design: np.ndarray) -> np.ndarray:
        stored = self.folder.load("ridge")
        weights, raw = stored["weights"].astype(float), -design @ stored["offsets"]
        for tile in tiles:
            raw[tile.places] += np.einsum(
                "ij,j->i", tile.prepared(), weights
            )  # Sums in float64, with no copy.
        return raw


class RidgeScorer(Scorer):
    """One product with the weight map, in the pass that also measures the scans."""

    def reader(self, modality: StoredModality) -> Reader:
        return _WeightedSum(modality.folder, modality.details["voxels"])

    def output(
        self, runner: Runner, scans: Sequence[Scans], design: np.ndarray, read: np.ndarray
    ) -> np.ndarray:
        return read
