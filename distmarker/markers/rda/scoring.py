"""Runs a stored rDA on new scans, in the one pass that also measures them."""

from collections.abc import Callable, Iterator, Sequence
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
    """The weighted sum of one modality's learners, and of its cover's hidden units."""

    folder: Folder
    ensemble: Ensemble
    cover: Ensemble | None
    voxels: int

    def memory(self) -> tuple[int, int]:
        shapes = [shape for shape in (self.ensemble, self.cover) if shape]
        picked = sum(shape.blocks * shape.size for shape in shapes)
        bundle = max(shape.per_bundle * shape.size for shape in shapes)
        return 2**24 + 12 * picked, 4 * (picked + bundle) + 2**14

    def __call__(self, tiles: Iterator[Tile], design: np.ndarray) -> np.ndarray:
        stored = self.folder.load("blocks", "blocks", *["cover"] * bool(self.cover))
        columns = np.concatenate([blocks.ravel() for blocks in stored.values()])
        pick, values = Picker(columns), np.empty((len(design), len(columns)), np.float32)
        for tile in tiles:
            pick(tile, values[tile.places])
        values, first = widened(values, self.voxels), stored["blocks"].size
        pooling = self.folder.load("pooling")
        learners = self.folder / "learners", self.ensemble, network.outputs
        raw = _weighted_sum(*learners, pooling["weights"], values[:, :first], design)
        if self.cover:
            cover = self.folder / "cover", self.cover, network.hidden_units
            raw += _weighted_sum(*cover, pooling["cover"], values[:, first:], design)
        return raw


def _weighted_sum(
    folder: Folder,
    shape: Ensemble,
    compute: Callable[..., np.ndarray],
    weights: np.ndarray,
    values: np.ndarray,
    design: np.ndarray,
) -> np.ndarray:
    """Run the bundles saved in `folder` on their voxels (rows, blocks × size), and weigh the results."""
    raw, size, weights = np.zeros(len(values)), shape.size, weights.reshape(shape.blocks, -1)
    for number, (_, blocks) in enumerate(shape.bundles):
        stored = folder.load(str(number))
        x = inputs(stored, values[:, blocks.start * size : blocks.stop * size], design, size)
        per_block = len(stored["w0"]) // len(blocks)
        for some in slabs(len(blocks), _BLOCKS_AT_ONCE):
            learners = slice(some.start * per_block, some.stop * per_block)
            h = compute({name: value[learners] for name, value in stored.items()}, x[some])
            raw += weights[blocks][some].ravel() @ h
    return raw


class RdaScorer(Scorer):
    """The intercept, plus each learner's output and each of the cover's hidden units, times its weight."""

    def reader(self, modality: StoredModality) -> Reader:
        details = modality.details
        cover = Ensemble(**details["cover"]) if "cover" in details else None
        return _PooledLearners(modality.folder, Ensemble(**details["ensemble"]), cover, details["voxels"])

    def output(
        self, runner: Runner, scans: Sequence[Scans], design: np.ndarray, read: np.ndarray
    ) -> np.ndarray:
        return self.stored.details["intercept"] + read

    def maps(self, modality: StoredModality) -> dict[str, np.ndarray]:
        return modality.folder.load("blocks", "tau")
