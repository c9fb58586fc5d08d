"""Runs a stored rDA on new scans, in the one pass that also measures them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.method import Reader, Scorer, StoredModality
from distmarker.markers.rda.autoencoders import network
from distmarker.markers.rda.ensemble import Ensemble, inputs
from distmarker.markers.scans import Picker, Scans, Tile, widened
from distmarker.markers.shares import slabs
from distmarker.store.folder import Folder

_BLOCKS_AT_ONCE = 8
"""Few enough to keep the activations in the cache."""


@dataclass(frozen=True)
class _PooledLearners:
    """The weighted sum of one modality's learners."""

    folder: Folder
    ensemble: Ensemble
    voxels: int

    def memory(self) -> tuple[int, int]:
        blocks, size = self.ensemble.blocks, self.ensemble.size
        return 2**24 + 12 * blocks * size, 4 * size * (blocks + self.ensemble.per_bundle) + 2**14

    def __call__(self, tiles: Iterator[Tile], design: np.ndarray) -> np.ndarray:
        columns = self.folder.load("blocks", "blocks")["blocks"].ravel()
        pick, values = Picker(columns), np.empty((len(design), len(columns)), np.float32)
        for tile in tiles:
            pick(tile, values[tile.places])
        return self._pooled(widened(values, self.voxels), design)

    def _pooled(self, values: np.ndarray, design: np.ndarray) -> np.ndarray:
        weights = self.folder.load("pooling")["weights"].reshape(self.ensemble.blocks, -1)
        raw, size, per_block = np.zeros(len(values)), self.ensemble.size, weights.shape[1]
        for number, (_, blocks) in enumerate(self.ensemble.bundles):
            stored = (self.folder / "learners").load(str(number))
            x = inputs(stored, values[:, blocks.start * size : blocks.stop * size], design, size)
            for some in slabs(len(blocks), _BLOCKS_AT_ONCE):
                learners = slice(some.start * per_block, some.stop * per_block)
                h = network.outputs({name: value[learners] for name, value in stored.items()}, x[some])
                raw += weights[blocks][some].ravel() @ h
        return raw


class RdaScorer(Scorer):
    """The intercept, plus each learner's weight times its output."""

    def reader(self, modality: StoredModality) -> Reader:
        details = modality.details
        return _PooledLearners(modality.folder, Ensemble(**details["ensemble"]), details["voxels"])

    def output(
        self, runner: Runner, scans: Sequence[Scans], design: np.ndarray, read: np.ndarray
    ) -> np.ndarray:
        return self.stored.details["intercept"] + read

    def maps(self, modality: StoredModality) -> dict[str, np.ndarray]:
        return modality.folder.load("blocks", "tau")
