"""Quality control: compares each scan with the rest of its modality. It flags, and never excludes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from distmarker.markers.preparation.typicality import SAMPLE
from distmarker.store.cohort import Modality
from distmarker.store.folder import Arrays
from distmarker.workflows.ingest.scan import THUMBNAIL

PREVIEW_BYTES = 4 * SAMPLE + 3 * THUMBNAIL**2
_MEASURES = ("level", "missing", "not_finite")
_FAR = 5
"""Robust standard deviations from the median at which a scan stands out."""
_SPARSE = 0.7
"""The share of stored voxels that a typical sparse map, such as a lesion's, leaves at 0."""
_COMPARED = 256
"""Voxels on which each pair of scans is compared."""
_FEWEST_VALUES = 16


def collect(
    blocks: Iterable[Arrays], shape: tuple[int, int], columns: np.ndarray, old: tuple[Modality, Arrays] | None
) -> Arrays:
    """Every row's digest, measures and previews, from the blocks just read and the `old` rows' own."""
    rows = shape[0]
    found: Arrays = {name: np.full(rows, np.nan) for name in _MEASURES}
    found["digests"] = np.full(rows, "", object)
    found["samples"] = np.zeros((rows, len(columns)), np.float32)
    found["thumbnails"] = np.zeros((rows, 3, THUMBNAIL, THUMBNAIL), np.uint8)
    if old:
        modality, previews = old
        assert modality.quality is not None
        known = {"digests": modality.digests, **previews, **{n: modality.quality[n] for n in _MEASURES}}
        for name, values in found.items():
            values[: len(modality.digests)] = known[name]
        if (width := len(modality.voxels)) < shape[1]:  # Old scans are 0 in the foreground that is new.
            found["missing"] = 1 - (1 - found["missing"]) * width / shape[1]
    for block in blocks:
        for name in found.keys() & block.keys():
            found[name][block["rows"]] = block[name]
    return found


def _standardised(samples: np.ndarray) -> np.ndarray:
    """Rows with mean 0 and length 1; a constant row becomes 0."""
    unit = samples / np.maximum(np.abs(samples).max(1, keepdims=True), np.finfo(np.float32).tiny)
    unit -= unit.mean(1, keepdims=True)
    return np.divide(unit, np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-12), out=unit)


def _far(values: np.ndarray) -> np.ndarray:
    """Signed: 1 or -1 where a value is far above or below the median."""
    offset = values - np.median(values)
    return np.sign(offset) * (np.abs(offset) > _FAR * 1.4826 * np.median(np.abs(offset)))


def _originals(samples: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """For each scan, the first that is the same, exactly or but for its scale and rounding."""
    _, firsts, inverse = np.unique(digests.astype(str), return_index=True, return_inverse=True)
    first = firsts[inverse]
    if samples.shape[1] < 64:  # With so few voxels, different scans can agree by chance.
        return first
    residuals = _standardised(samples[:, :_COMPARED])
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


def assess(found: Arrays) -> tuple[pd.DataFrame, np.ndarray]:
    """One modality's `quality` table and `originals`."""
    rows = np.flatnonzero(found["digests"] != "")
    level, missing, samples = found["level"][rows], found["missing"][rows], found["samples"][rows]
    unit = _standardised(samples)
    correlation = np.clip(unit @ _standardised(unit.mean(0, keepdims=True))[0], -1, 1).astype(float)
    originals = np.arange(len(found["digests"]))
    originals[rows] = rows[_originals(samples, found["digests"][rows])]

    ratio = np.log(level) - np.median(np.log(level))
    odd_level = (np.abs(ratio) > np.log(10)) | ((_far(ratio) != 0) & (np.abs(ratio) > np.log(3)))
    typical = np.median(correlation)
    reasons = {
        "dim": odd_level & (ratio < 0),
        "bright": odd_level & (ratio > 0),
        "missing voxels": (_far(missing) > 0) & (missing > np.median(missing) + 0.02),
        "low correlation": (_far(np.arctanh(correlation * 0.9999)) < 0) & (correlation < typical - 0.02),
        "duplicate": np.bincount(originals)[originals[rows]] > 1,
    }
    reasons["low correlation"] |= (typical > 0.5) & (correlation < typical / 2)
    if np.median(missing) > _SPARSE:  # Each map covers other voxels, so these say nothing of its quality.
        reasons = {"bright": ratio > np.log(50), "duplicate": reasons["duplicate"]}
    table = pd.DataFrame({name: found[name] for name in _MEASURES})
    table["correlation"] = pd.Series(correlation, rows)
    flags = np.full(len(table), "", object)
    flags[rows] = ["; ".join(name for name, hit in reasons.items() if hit[i]) for i in range(len(rows))]
    return table.assign(flags=flags), originals
