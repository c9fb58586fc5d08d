"""τ, the chance with which each voxel is drawn into a block."""

from collections.abc import Iterable

import numpy as np

_SHARED_VARIANCE = 0.1
"""The share of a voxel's overall variance added to each group's. Without it, a voxel at the brain's
edge that is constant in one group has an infinite divergence."""
_CAP = 0.999
_THIN = 10
"""A voxel that varies in this many scans alone keeps half of its evidence."""


def _explained(covariance: np.ndarray, mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    """r² / (1 − r²), which is t² per subject, from a variable's moments; 0 where it is constant."""
    variance = square - mean**2
    shares = np.minimum(covariance**2 / np.where(variance > 1e-5 * square, variance, np.inf), 0.99)
    return shares / (1 - shares)


def evidence(tiles: Iterable[tuple[slice, np.ndarray]], y: np.ndarray, learns: np.ndarray) -> np.ndarray:
    """How far each voxel's mean and its spread follow y (tessellations, voxels).

    The sum of the two is the KL divergence between nearby Gaussians, but it does not assume them. It is
    shrunk by m / (m + 10), where m = (Σx²)² / Σx⁴ counts the scans that carry the voxel's variance: about
    the patients whose lesion reaches it, and a third of all scans if it is Gaussian.
    `learns` (tessellations, rows) says whose y each tessellation may see.
    """
    shares = learns / learns.sum(1, keepdims=True)
    centred = y - (shares @ y)[:, None]
    standard = centred / np.sqrt((shares * centred**2).sum(1, keepdims=True))
    # A weighting for each tessellation's covariance with y, and a last one for the mean over all rows.
    weights = np.vstack([shares * standard, np.full(len(y), 1 / len(y))]).astype(np.float32)
    values = squares = fourth = np.zeros(1)
    for rows, tile in tiles:
        if not rows.start:  # The first batch stands in for the mean, and keeps the powers within float32.
            centre, unit = tile.mean(0), np.abs(tile).max() or np.float32(1)
        tile -= centre
        tile /= unit
        values = values + weights[:, rows] @ tile
        squares = squares + weights[:, rows] @ np.square(tile, out=tile)
        fourth = fourth + weights[-1, rows] @ np.square(tile, out=tile)
    found = _explained(values[:-1], values[-1], squares[-1]) + _explained(squares[:-1], squares[-1], fourth)
    carriers = len(y) * squares[-1] ** 2
    return (found * (carriers / np.maximum(carriers + _THIN * fourth, 1e-300))).astype(np.float32)


def weightings(y: np.ndarray, learns: np.ndarray) -> np.ndarray:
    """Weights (tessellations × 2, rows) that average each tessellation's cases and its controls.

    `learns` (tessellations, rows) says which rows each tessellation may see.
    """
    members = learns[:, None] & (y == np.arange(2)[:, None])
    return (members / np.maximum(members.sum(2, keepdims=True), 1)).reshape(-1, len(y))


def separation(sums: np.ndarray, kind: str, counts: np.ndarray) -> np.ndarray:
    """Each voxel's symmetric KL divergence or |t| (tessellations, voxels); 0 where it is constant.

    `sums` is `weighted_sums` under `weightings`; `counts` (tessellations, 2) are the groups' sizes.
    """
    mean, square = sums.reshape(2, -1, 2, sums.shape[-1])
    variance = np.maximum(square - mean**2, 0)
    gap = (mean[:, 0] - mean[:, 1]) ** 2
    overall = variance.mean(1) + gap / 4
    varies = overall > 1e-5 * square.mean(1)
    cases, controls = np.moveaxis(variance + np.where(varies, _SHARED_VARIANCE * overall, 1)[:, None], 1, 0)
    if kind == "t":
        value = np.sqrt(gap / (cases / counts[:, :1] + controls / counts[:, 1:]))
    else:
        value = ((cases - controls) ** 2 + gap * (cases + controls)) / (2 * cases * controls)
    return np.where(varies, value, 0).astype(np.float32)


def distribution(scores: np.ndarray, focus: float) -> np.ndarray:
    """Normalise scores raised to `focus`, capped so that no handful of voxels takes all the weight."""
    cap = np.quantile(scores, _CAP, method="higher") or scores.max()
    if not cap:
        return np.full(len(scores), 1 / len(scores), np.float32)
    weights = np.where(scores > 0, (np.minimum(scores, cap) / cap) ** np.float32(focus), np.float32(0))
    return weights / weights.sum()
