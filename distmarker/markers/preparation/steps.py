"""The steps that turn stored values into what a method sees. They are applied on reading."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

Index = np.ndarray | slice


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
