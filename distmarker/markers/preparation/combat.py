"""ComBat (Johnson, Li and Rabinovic 2007): each site's shift and scale of each voxel, by empirical Bayes.

A voxel is its pooled fit on the covariates, plus its pooled SD times a deviation. Each site's deviations have
a mean and a variance, which are shrunk toward those of the site's other voxels, and then removed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.markers import moments
from distmarker.markers.sites import indicators

_ITERATIONS = 100
_TINY = 1e-12


@dataclass(frozen=True)
class Deviations:
    """Each site's mean and variance (sites, voxels) in pooled SDs. NaN where no site's scans vary."""

    means: np.ndarray
    variances: np.ndarray

    def sums(self) -> np.ndarray:
        """Counts, sums and sums of squares (3, 2, sites) of both, which add up over slabs."""
        both = np.array([self.means, self.variances], float)
        return np.array([np.isfinite(both).sum(2), np.nansum(both, 2), np.nansum(both**2, 2)])


def _site_moments(
    tiles: moments.Tiles, design: np.ndarray, sites: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each site's mean of what the slopes leave, and its sum of squares about that mean."""
    members, (sums, squares) = indicators(sites).T, np.zeros((2, sites.max() + 1, slopes.shape[1]))
    for rows, tile in tiles():
        left = tile - design[rows] @ slopes
        sums += members[:, rows] @ left
        squares += members[:, rows] @ np.square(left, out=left)
    means = sums / np.bincount(sites)[:, None]
    return means, np.maximum(squares - sums * means, 0)


@dataclass(frozen=True)
class Pooled:
    """What the sites have in common, and are all brought to."""

    slopes: np.ndarray
    """(design columns, voxels), beginning with the mean over the sites."""
    sd: np.ndarray
    """Within sites; 0 for a voxel that does not vary there, and is left alone."""

    @classmethod
    def learn(cls, tiles: moments.Tiles, design: np.ndarray, sites: np.ndarray) -> tuple[Self, Deviations]:
        """From two passes over the training rows of the numbered `sites`, whose deviations come too."""
        members = indicators(sites)[:, 1:]
        slopes = moments.slopes(tiles(), np.column_stack([design, members - members.mean(0)]))
        slopes = slopes[: design.shape[1]]
        means, squares = _site_moments(tiles, design, sites, slopes)
        sd = np.sqrt(squares.sum(0) / len(sites))
        varies = sd > 1e-6 * (np.abs(slopes[0]) + np.abs(means).max(0))
        pooled = cls(slopes, np.where(varies, sd, 0).astype(np.float32))
        return pooled, pooled._standardised(means, squares, sites)

    def deviations(self, tiles: moments.Tiles, design: np.ndarray, sites: np.ndarray) -> Deviations:
        """From one pass over the scans of new sites."""
        return self._standardised(*_site_moments(tiles, design, sites, self.slopes), sites)

    def _standardised(self, means: np.ndarray, squares: np.ndarray, sites: np.ndarray) -> Deviations:
        sd = np.where(self.sd > 0, self.sd, np.nan).astype(float)
        variances = squares / (np.bincount(sites)[:, None] - 1) / sd**2
        # A voxel that is constant in one site, as outside its field of view, says nothing of its scale.
        variances[variances < _TINY] = 1
        return Deviations((means / sd).astype(np.float32), variances.astype(np.float32))

    def corrections(self, found: Deviations, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Each site's scale and shift of each voxel (sites, 2, voxels).

        `counts` are the sites' numbers of scans, and `sums` those of `Deviations.sums` over every voxel.
        """
        means, variances = _shrunk(found, counts, sums)
        scales = np.nan_to_num(variances**-0.5, nan=1)
        shifts = self.slopes[0] * (1 - scales) - np.nan_to_num(means) * self.sd * scales
        return np.stack([scales, shifts], 1).astype(np.float32)


def _shrunk(found: Deviations, counts: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior means, under a normal and an inverse gamma prior matched to each site's voxels."""
    voxels, total, squares = sums[..., None]
    centres = total / np.maximum(voxels, 1)
    spreads = np.maximum((squares - total * centres) / np.maximum(voxels - 1, 1), _TINY)
    scans, strength = counts[:, None], 1 + centres[1] ** 2 / spreads[1]
    variances = found.variances.astype(float)
    for _ in range(_ITERATIONS):
        means = (scans * spreads[0] * found.means + variances * centres[0]) / (scans * spreads[0] + variances)
        left = (scans - 1) * found.variances + scans * (found.means - means) ** 2
        previous, variances = variances, (left / 2 + strength * centres[1]) / (scans / 2 + strength)
        if not (np.abs(variances - previous) > 1e-7 * variances).any():
            break
    return means, variances
