"""Finds one scan that is stored twice, even if it was saved again in between."""

import numpy as np

_COMPARED = 256
"""Voxels on which each pair of scans is compared."""
_FEWEST_VALUES = 16


def standardised(samples: np.ndarray) -> np.ndarray:
    """Rows with mean 0 and length 1; a constant row becomes 0."""
    unit = samples / np.maximum(np.abs(samples).max(1, keepdims=True), np.finfo(np.float32).tiny)
    unit -= unit.mean(1, keepdims=True)
    return np.divide(unit, np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-12), out=unit)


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
    for start in range(0, len(samples), 256):
        stop = min(start + 256, len(samples))
        distances = (
            squares[start:stop, None] + squares[:stop] - 2 * residuals[start:stop] @ residuals[:stop].T
        )
        close = np.tril((distances < near) & varies[:stop], start - 1)
        for row in np.flatnonzero(close.any(1) & varies[start:stop] & (near > 1e-10)):
            first[start + row] = first[close[row].argmax()]
    return first
