"""An egg-shaped brain in about MNI coordinates, with an exact number of voxels."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

CENTRES = {
    "hippocampus": (27, -20, -15),
    "temporal": (52, -32, -4),
    "parietal": (42, -58, 38),
    "precuneus": (10, -56, 34),
    "frontal": (24, 36, 22),
    "motor": (30, -16, 54),
    "occipital": (20, -86, 8),
    "striatum": (20, 6, 4),
    "cerebellum": (22, -58, -28),
}
"""The centre of each right-hand region in mm; the left one mirrors it."""

REGIONS = tuple(f"{side}_{name}" for name in CENTRES for side in ("left", "right"))
"""The atlas's labels, from 1."""

_MIDDLE = np.array([0.0, -18.0, 12.0])
_HALF_AXES = np.array([68.0, 88.0, 64.0])
_TAPER = 0.12
_PLANTED_RADIUS = 20.0
_NOISE_SIGMA = 6.0


@dataclass(frozen=True, eq=False)
class Brain:
    """`mask` is (x, y, z) in RAS order; `places` is (3, voxels) in mm, and `depth` (voxels,) runs from 0
    at the middle to 1 at the surface. `bases` hold, per axis, (size, knots) Gaussians of unit row norm.
    """

    mask: np.ndarray
    affine: np.ndarray
    places: np.ndarray
    depth: np.ndarray
    bases: tuple[np.ndarray, ...]

    def volume(self, values: np.ndarray) -> np.ndarray:
        """In-mask values as a float32 image, zero outside."""
        image = np.zeros(self.mask.shape, np.float32)
        image[self.mask] = values
        return image

    def smooth_noise(self, random: np.random.Generator) -> np.ndarray:
        """A unit-variance field, (voxels,). Its smoothness is in mm, so finer voxels add no information."""
        x, y, z = self.bases
        knots = random.standard_normal((x.shape[1], y.shape[1], z.shape[1]), np.float32)
        plane = (y @ (knots @ z.T)).reshape(x.shape[1], -1)
        return (x @ plane).ravel()[self.mask.ravel()]

    def _distance(self, name: str) -> np.ndarray:
        x, y, z = self.places
        a, b, c = CENTRES[name]
        return np.sqrt((np.abs(x) - a) ** 2 + (y - b) ** 2 + (z - c) ** 2)

    def planted(self, names: tuple[str, ...]) -> np.ndarray:
        """Weights (voxels,) that fall from 1 at these regions' centres to 0.5 at their edge; 0 elsewhere."""
        weights = np.zeros_like(self.depth)
        for name in names:
            distance = self._distance(name)
            reach = distance / max(_PLANTED_RADIUS, distance.min())
            weights = np.maximum(weights, np.where(reach <= 1, 1 - reach**2 / 2, 0))
        return weights

    def atlas(self) -> np.ndarray:
        """Each voxel's nearest region, (voxels,), as a label of `REGIONS`."""
        nearest = np.argmin([self._distance(name) for name in CENTRES], axis=0)
        return 2 * nearest + (self.places[0] > 0) + 1


def _basis(axis: np.ndarray, middle: float, half: float) -> np.ndarray:
    knots = middle + np.arange(-1.25 * half, 1.25 * half, 1.25 * _NOISE_SIGMA)
    # Clipped, since denormal numbers slow the products many times over.
    weights = np.exp(-np.minimum(((axis[:, None] - knots) / _NOISE_SIGMA) ** 2 / 2, 15))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=1)
def build_brain(voxels: int) -> Brain:
    """The brain whose mask has exactly this many cubic voxels."""
    spacing = round((4 / 3 * np.pi * _HALF_AXES.prod() / voxels) ** (1 / 3), 2)
    halves = np.ceil(1.03 * _HALF_AXES / spacing).astype(int) + 1
    axes = [
        middle + spacing * (np.arange(-half, half) + 0.5)
        for middle, half in zip(_MIDDLE, halves, strict=True)
    ]
    x, y, z = np.ix_(*(((axes[at] - _MIDDLE[at]) / _HALF_AXES[at]).astype(np.float32) for at in range(3)))
    narrowing = 1 - _TAPER * y  # The front is narrower than the back.
    depth = np.sqrt((x**2 + z**2) / narrowing**2 + y**2)
    mask = np.zeros(depth.shape, bool)
    mask.flat[np.argsort(depth, axis=None, kind="stable")[:voxels]] = True
    affine = np.diag([spacing, spacing, spacing, 1.0])
    affine[:3, 3] = [axis[0] for axis in axes]
    places = np.array([axis.astype(np.float32)[at] for axis, at in zip(axes, np.nonzero(mask), strict=True)])
    return Brain(mask, affine, places, depth[mask], tuple(map(_basis, axes, _MIDDLE, _HALF_AXES)))
