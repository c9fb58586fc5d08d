"""The ensemble's shape for one modality, and the preparation of its learners' inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from distmarker.markers import moments
from distmarker.markers.shares import divide_up, even_share
from distmarker.settings.rda import RdaSettings

_BUNDLE_BLOCKS = 64
_BUNDLE_BYTES = 2**25
_FEWEST_BLOCKS = 50
_COVER_SIZE = 64


def _quarter(voxels: int) -> int:
    """Learners differ only if their blocks do, so a block takes a quarter of a few features."""
    return max(8, voxels // 4)


def _per_bundle(blocks: int, size: int, training: int) -> int:
    most = min(_BUNDLE_BLOCKS, max(1, _BUNDLE_BYTES // (4 * size * max(training, 256))))
    return even_share(blocks, at_most=most)


@dataclass(frozen=True)
class Ensemble:
    """Tessellations of `per_tessellation` blocks, each cut into bundles of at most `per_bundle`.

    A bundle is trained and saved as one. Its size follows from the cohort and never from the workers,
    so that every cluster does the same arithmetic.
    """

    tessellations: int
    per_tessellation: int
    size: int
    per_bundle: int

    @classmethod
    def shape(cls, settings: RdaSettings, tessellations: int, training: int, voxels: int) -> Self:
        """Settle the counts that the settings leave open, for this many training scans and voxels."""
        size = min(voxels, settings.block_size or min(64 if training < 256 else 128, _quarter(voxels)))
        total = settings.blocks or max(_FEWEST_BLOCKS, round(voxels**0.5))
        each = divide_up(total, tessellations)
        if settings.layout == "disjoint":
            each = min(each, voxels)
            size = min(settings.block_size or voxels, divide_up(voxels, each))
        return cls(tessellations, each, size, _per_bundle(each, size, training))

    @classmethod
    def cover(cls, settings: RdaSettings, training: int, voxels: int) -> Self | None:
        """The shape of the cover, if the settings ask for one."""
        if not (settings.cover and settings.holdout_folds):
            return None
        size = min(voxels, _COVER_SIZE, _quarter(voxels))
        blocks = max(_FEWEST_BLOCKS, divide_up(min(voxels, settings.cover), size))
        return cls(1, blocks, size, _per_bundle(blocks, 2 * size, training))

    @property
    def blocks(self) -> int:
        """The number of blocks, B in the paper."""
        return self.tessellations * self.per_tessellation

    @property
    def bundles(self) -> list[tuple[int, range]]:
        """Each bundle's tessellation and blocks."""
        edges = [*range(0, self.per_tessellation, self.per_bundle), self.per_tessellation]
        starts = range(0, self.blocks, self.per_tessellation)
        return [
            (k, range(first + a, first + b)) for k, first in enumerate(starts) for a, b in pairwise(edges)
        ]

    def bundled(self, blocks: np.ndarray) -> np.ndarray:
        """The columns of all blocks (B, size) in a row, with each bundle padded by -1 to the same width."""
        columns = np.full((len(self.bundles), self.per_bundle, self.size), -1)
        for slot, (_, members) in zip(columns, self.bundles, strict=True):
            slot[: len(members)] = blocks[members]
        return columns.ravel()


def learn_inputs(values: np.ndarray, design: np.ndarray, size: int, sparse: bool) -> dict[str, np.ndarray]:
    """Learn to adjust and standardise voxels from training scans (rows, voxels), which are overwritten.

    In `sparse` maps each block of `size` has one scale, or the voxels that are rarely set would be loudest.
    """
    slopes = moments.slopes([(slice(None), values)], design)
    left = moments.residual(values, design, slopes)
    sd = np.sqrt(np.einsum("ij,ij->j", left, left) / len(left))
    varies = sd > 1e-5 * np.abs(slopes).max(0)
    if sparse:
        sd = np.sqrt(np.square(sd).reshape(-1, size).mean(1)).repeat(size)
    return {"slopes": slopes, "scale": np.divide(1, sd, out=np.zeros_like(sd), where=varies)}


def inputs(
    learned: Mapping[str, np.ndarray], values: np.ndarray, design: np.ndarray, size: int
) -> np.ndarray:
    """Standardise scans (rows, blocks × size) in place, and view them as (blocks, rows, size)."""
    moments.residual(values, design, learned["slopes"])
    values *= learned["scale"]
    return values.reshape(len(values), -1, size).transpose(1, 0, 2)
