"""τ, the chance with which each voxel is drawn into a block."""

import numpy as np

_SHARED_VARIANCE = 0.1
"""The share of a voxel's overall variance added to each group's. Without it, a voxel at the brain's
edge that is constant in one group has an infinite divergence."""
_CAP = 0.999


def weightings(y: np.ndarray, learns: np.ndarray) -> np.ndarray:
    """Weights (tessellations × 2, rows) that average each tessellation's cases and its controls.

    `learns` (tessellations, rows) says which rows each tessellation may see.
    """
    members = learns[:, None] & (y == np.arange(2)[:, None])
    return (members / members.sum(2, keepdims=True)).reshape(-1, len(y))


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
