"""Finds one scan that is stored twice, even if it was saved again in between."""

import numpy as np

_COMPARED = 256
"""Voxels on which each pair of scans is compared."""
_FEWEST_VALUES = 16
_TREE_FROM = 2000
"""Below this many scans, comparing every pair is quicker than loading SciPy's tree."""
_AXES = 8


def standardised(samples: np.ndarray) -> np.ndarray:
    """Rows with mean 0 and length 1; a constant row becomes 0."""
    unit = samples / np.maximum(np.abs(samples).max(1, keepdims=True), np.finfo(np.float32).tiny)
    unit -= unit.mean(1, keepdims=True)
    return np.divide(unit, np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-12), out=unit)


def _close_pairs(points: np.ndarray, squared_distance: float) -> np.ndarray:
    """The pairs (earlier, later) of points that lie within a distance, in the order of the later."""
    if len(points) < _TREE_FROM:
        squares = np.square(points).sum(1)
        close = squares[:, None] + squares - 2 * points @ points.T < squared_distance
        return np.argwhere(np.tril(close, -1))[:, ::-1]
    from scipy.spatial import KDTree

    # Close points are as close along any few axes, so a tree on those misses none.
    axes = np.linalg.eigh(points.T @ points)[1][:, -_AXES:]
    pairs = KDTree(points @ axes).query_pairs(np.sqrt(squared_distance), output_type="ndarray")
    close = [
        np.square(points[part[:, 0]] - points[part[:, 1]]).sum(1) < squared_distance
        for part in np.array_split(pairs, 1 + len(pairs) // 2**14)
    ]
    pairs = pairs[np.concatenate(close)]
    return pairs[np.argsort(pairs[:, 1], kind="stable")]


def first_copies(samples: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """For each scan, the first that is the same, exactly or but for its scale and rounding."""
    _, firsts, inverse = np.unique(digests.astype(str), return_index=True, return_inverse=True)
    first = firsts[inverse]
    if samples.shape[1] < 64:  # With so few voxels, different scans can agree by chance.
        return first
    residuals = standardised(samples[:, :_COMPARED])
    # Lesion maps and the like agree on a sample by chance, since they take few values.
    varies = np.count_nonzero(np.diff(np.sort(samples[:, :_COMPARED])), axis=1) >= _FEWEST_VALUES
    residuals -= residuals.mean(0)
    squares = np.square(residuals).sum(1)
    # Copies correlate above 0.9999, and are thirty times closer than two typical scans.
    near = min(2e-4, 2e-3 * float(np.median(squares)))
    candidates = np.sort(firsts[varies[firsts]])
    if near > 1e-10:
        for earlier, later in candidates[_close_pairs(residuals[candidates], near)]:
            first[later] = min(first[later], first[earlier])
    return first[first]
