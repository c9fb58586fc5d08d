"""Inner products of scans, a slab of voxels at a time."""

import numpy as np


def offset(sample: np.ndarray) -> np.ndarray:
    """A typical scan, from a few (rows, voxels). Subtracting it first keeps float32 products accurate.

    It cancels once the scans are centred. Being a median, it is not moved by one extreme scan.
    """
    rows = list(sample)
    while len(rows) >= 3:
        trios = zip(rows[::3], rows[1::3], rows[2::3], strict=False)
        rows = [np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)) for a, b, c in trios]
    return rows[0].copy()


def product(left: np.ndarray, right: np.ndarray, device: str) -> np.ndarray:
    """left (m, voxels) times the transpose of right (n, voxels). Half the work if they are one array."""
    if device == "cpu":
        return left @ right.T
    import torch

    first = torch.from_numpy(left).to(device)
    return (first @ (first if right is left else torch.from_numpy(right).to(device)).T).cpu().numpy()
