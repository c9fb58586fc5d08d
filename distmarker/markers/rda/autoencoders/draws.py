"""The random choices behind each learner, keyed by the seed and the learner's number alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from distmarker.markers.streams import Stream, stream
from distmarker.settings.rda import RdaSettings

_STARTS = 2**18
_CUTS = 2048
_GAINS = (0.5, 1.0, 0.5)
"""Scales of the first, the further and the output layers' initial weights."""


@lru_cache(maxsize=2)
def _pool(seed: int, length: int) -> np.ndarray:
    return stream(seed, Stream.UNIFORM_POOL).random(length, np.float32)


@dataclass(frozen=True)
class Draws:
    """Rates (learners,), and where each learner's stretches of one uniform `pool` start (learners, layers).

    Cutting weights and corruption masks from a pool costs far less than drawing them afresh.
    """

    seed: int
    widths: tuple[int, ...]
    """Voxels, each hidden layer's units, and 1."""
    batch: int
    pretraining_epochs: int
    tuning_epochs: int
    keep: np.ndarray
    """The chance that an input survives corruption."""
    pretraining: np.ndarray
    tuning: np.ndarray
    weight_starts: np.ndarray
    mask_starts: np.ndarray

    @property
    def pool(self) -> np.ndarray:
        """Uniform numbers, enough for the longest stretch."""
        return _pool(self.seed, _STARTS + _CUTS + max(self.widths) * max(self.batch, *self.widths[1:]))

    def bound(self, layer: int) -> float:
        """Initial weights are uniform between minus and plus this."""
        gain = _GAINS[2 if layer == len(self.widths) - 2 else min(layer, 1)]
        return gain * (3 / self.widths[layer]) ** 0.5

    def mask_length(self, layer: int) -> int:
        """The length of a learner's stretch of corruption."""
        return self.batch * self.widths[layer] + _CUTS

    def cuts(self, layer: int, batches: int) -> np.ndarray:
        """Where each pretraining step's mask starts in that stretch."""
        steps = self.pretraining_epochs * batches
        return stream(self.seed, Stream.CORRUPTION, layer).integers(_CUTS, size=steps)


def draw(settings: RdaSettings, seed: int, learners: range, voxels: int) -> Draws:
    """Make the draws of consecutive `learners`, whose blocks have this many voxels."""
    widths = (voxels, *settings.layers, 1)
    each = 3 + 2 * (len(widths) - 1)
    rng = stream(seed, Stream.LEARNERS)
    rng.bit_generator.advance(learners.start * each)  # type: ignore[attr-defined]
    uniform = rng.random((len(learners), each))

    def between(column: int, limits: tuple[float, float]) -> np.ndarray:
        return limits[0] * (limits[1] / limits[0]) ** uniform[:, column]

    starts = (uniform[:, 3:] * _STARTS).astype(np.int64)
    return Draws(
        seed=seed,
        widths=widths,
        batch=settings.batch,
        pretraining_epochs=settings.pretraining_epochs,
        tuning_epochs=settings.tuning_epochs,
        keep=between(0, settings.keep_rate),
        pretraining=between(1, settings.pretraining_rate),
        tuning=between(2, settings.tuning_rate),
        weight_starts=starts[:, ::2],
        mask_starts=starts[:, 1::2],
    )
