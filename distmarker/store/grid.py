"""Where voxels lie in space."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

TOLERANCE_MM = 0.01
"""Two affines are the same if no voxel moves by more than this."""


@dataclass(frozen=True, eq=False)
class Grid:
    """A 3D image grid in RAS order. A voxel is named by its flat index in C order."""

    shape: tuple[int, int, int]
    affine: np.ndarray

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(tuple(saved["shape"]), np.array(saved["affine"], float))

    def to_json(self) -> dict[str, Any]:
        """The grid as plain values."""
        return {"shape": [int(size) for size in self.shape], "affine": self.affine.tolist()}

    @property
    def spacing(self) -> np.ndarray:
        """A voxel's size along each axis, in mm."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def __str__(self) -> str:
        size = "×".join(f"{step:.4g}" for step in self.spacing)
        corner = ", ".join(f"{place:.5g}" for place in self.affine[:3, 3])
        angle = np.degrees(np.arccos(np.clip(self.affine.diagonal()[:3] / self.spacing, -1, 1))).max()
        tilt = f", tilted by {angle:.3g}°" if angle > 0.001 else ""
        return f"{'×'.join(map(str, self.shape))} voxels of {size} mm from ({corner}){tilt}"

    def _corners(self) -> np.ndarray:
        return np.array([[*corner, 1] for corner in product(*((0, size - 1) for size in self.shape))]).T

    def matches(self, other: "Grid") -> bool:
        """Whether the grids are the same, up to rounding."""
        moved = np.abs((self.affine - other.affine) @ self._corners()).max()
        return self.shape == other.shape and bool(moved <= TOLERANCE_MM)

    def find(self, other: "Grid", voxels: np.ndarray) -> np.ndarray | None:
        """This grid's names for `other`'s voxels, with -1 for those outside it.

        None unless the grids share one lattice, that is, one is a crop or a padding of the other.
        """
        shift = np.rint(np.linalg.solve(self.affine, other.affine)[:3, 3]).astype(int)
        moved = self.affine.copy()
        moved[:3, 3] += self.affine[:3, :3] @ shift
        if not other.matches(Grid(other.shape, moved)):
            return None
        if self.shape == other.shape and not shift.any():
            return voxels
        places = np.array(np.unravel_index(voxels, other.shape)) + shift[:, None]
        inside = ((places >= 0) & (places < np.array(self.shape)[:, None])).all(0)
        return np.where(inside, np.ravel_multi_index(tuple(places), self.shape, mode="clip"), -1)
