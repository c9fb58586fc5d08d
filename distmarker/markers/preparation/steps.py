"""The steps that turn stored values into what a method sees. They are applied on reading."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

Index = np.ndarray | slice
CLIP = 3.0
"""Measured features have heavy tails, and one wild value should not decide a score."""


class Step(Protocol):
    """A change to each value that depends only on its scan and its voxel. It is sent with tasks."""

    def take(self, scans: Index, voxels: Index) -> Self:
        """The step for some of its scans and voxels."""

    def apply(self, values: np.ndarray) -> None:
        """Change values (scans, voxels) in place."""


@dataclass(frozen=True)
class Divide:
    """Divides each scan by its own number. An empty scan stays as it is."""

    divisors: np.ndarray

    def take(self, scans: Index, voxels: Index) -> "Divide":
        return Divide(self.divisors[scans])

    def apply(self, values: np.ndarray) -> None:
        values /= np.where(self.divisors > 0, self.divisors, 1).astype(np.float32)[:, None]


@dataclass(frozen=True)
class Standardise:
    """Centres and scales each column. Its gaps stay."""

    centre: np.ndarray
    scale: np.ndarray
    """One over the SD; 0 for a column that did not vary in training."""

    @classmethod
    def learn(cls, batches: Iterable[tuple[slice, np.ndarray]]) -> "Standardise":
        """From one pass over the training rows, whose gaps are NaN.

        Any column of 0 and 1 gets the SD of an even split, or a rare category would outweigh all else.
        """
        counts, means, squares, coded = np.zeros(()), np.zeros(()), np.zeros(()), np.ones((), bool)
        for _, batch in batches:  # Welford's update, a batch at a time.
            known, before = ~np.isnan(batch), batch.astype(float) - means
            counts = counts + known.sum(0)
            shift = np.nansum(before, 0) / np.maximum(counts, 1)
            means, squares = means + shift, squares + np.nansum(before * (before - shift), 0)
            coded = coded & (~known | (batch == 0) | (batch == 1)).all(0)
        sd = np.sqrt(np.maximum(squares, 0) / np.maximum(counts, 1))
        varies = sd > 1e-6 * np.abs(means)
        scale = np.divide(1, np.where(coded, 0.5, sd), out=np.zeros_like(sd), where=varies)
        return cls(means.astype(np.float32), scale.astype(np.float32))

    def take(self, scans: Index, voxels: Index) -> "Standardise":
        return Standardise(self.centre[voxels], self.scale[voxels])

    def apply(self, values: np.ndarray) -> None:
        values -= self.centre
        values *= self.scale


@dataclass(frozen=True)
class Bound:
    """Fills the gaps in standardised columns with their mean, and keeps them within `limit` SDs."""

    limit: float = CLIP

    def take(self, scans: Index, voxels: Index) -> "Bound":
        return self

    def apply(self, values: np.ndarray) -> None:
        np.copyto(values, 0, where=np.isnan(values))
        np.clip(values, -self.limit, self.limit, out=values)
