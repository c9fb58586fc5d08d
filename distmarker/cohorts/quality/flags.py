"""Compares each scan with the rest of its modality. It flags, and never excludes."""

import numpy as np
import pandas as pd

from distmarker.cohorts.quality.duplicates import first_copies, standardised
from distmarker.cohorts.quality.measures import MEASURES, is_sparse
from distmarker.cohorts.quality.outlines import TOLERANCE_MM, displacements
from distmarker.store.cohort import QUALITY
from distmarker.store.folder import Arrays
from distmarker.store.grid import Grid

_FAR = 5
"""Robust standard deviations from the median at which a scan stands out."""


def _outlying_side(values: np.ndarray) -> np.ndarray:
    """Signed: 1 or -1 where a value is far above or below the median."""
    offset = values - np.median(values)
    return np.sign(offset) * (np.abs(offset) > _FAR * 1.4826 * np.median(np.abs(offset)))


def assess(found: Arrays, grid: Grid) -> tuple[pd.DataFrame, np.ndarray]:
    """One modality's `quality` table and `originals`."""
    rows = np.flatnonzero(found["digests"] != "")
    level, missing, samples = found["level"][rows], found["missing"][rows], found["samples"][rows]
    unit = standardised(samples)
    correlation = np.clip(unit @ standardised(unit.mean(0, keepdims=True))[0], -1, 1).astype(float)
    originals = np.arange(len(found["digests"]))
    contents = found["digests"][rows] + found["placements"][rows].astype(str).astype(object)
    originals[rows] = rows[first_copies(samples, contents)]
    displacement = displacements(found["outlines"], grid)
    mm = np.nan_to_num(displacement[rows])

    ratio = np.log(level) - np.median(np.log(level))
    odd_level = (np.abs(ratio) > np.log(10)) | ((_outlying_side(ratio) != 0) & (np.abs(ratio) > np.log(3)))
    typical = np.median(correlation)
    reasons = {
        "dim": odd_level & (ratio < 0),
        "bright": odd_level & (ratio > 0),
        "missing voxels": (_outlying_side(missing) > 0) & (missing > np.median(missing) + 0.02),
        "low correlation": (_outlying_side(np.arctanh(correlation * 0.9999)) < 0)
        & (correlation < typical - 0.02),
        "displaced": (_outlying_side(mm) > 0) & (mm > TOLERANCE_MM),
        "duplicate": np.bincount(originals)[originals[rows]] > 1,
    }
    reasons["low correlation"] |= (typical > 0.5) & (correlation < typical / 2)
    if is_sparse(missing):  # Each map covers other voxels, so these say nothing of its quality.
        reasons = {"bright": ratio > np.log(50), "duplicate": reasons["duplicate"]}
    table = pd.DataFrame({name: found[name] for name in MEASURES})
    table["correlation"] = pd.Series(correlation, rows)
    table["displacement"] = displacement
    flags = np.full(len(table), "", object)
    flags[rows] = ["; ".join(name for name, hit in reasons.items() if hit[i]) for i in range(len(rows))]
    return table.assign(flags=flags)[list(QUALITY)], originals
