"""Activation patterns (Haufe et al. 2014).

A marker's weights also cancel noise, so they can be large where there is no disease. The covariance
of each voxel with the marker's output shows where the signal is, and needs no weights at all.
"""

import numpy as np

from distmarker.markers import moments


def activation(
    tiles: moments.Tiles, design: np.ndarray, evidence: np.ndarray, scan: tuple[np.ndarray, np.ndarray] | None
) -> dict[str, np.ndarray]:
    """Maps over the tiles' voxels, given each row's `evidence` of being a case.

    `pattern` is each adjusted voxel's correlation with the evidence, and `mean` the mean scan. Given
    one scan (1, voxels) and its design row, `subject` is the pattern times that scan's z-score.
    """
    slopes = moments.slopes(tiles(), design)
    evidence = evidence - design @ np.linalg.lstsq(design, evidence)[0]
    weights = np.array([np.ones(len(evidence)), evidence / (evidence.std() or 1)]) / len(evidence)
    left = ((rows, moments.residual(tile, design[rows], slopes)) for rows, tile in tiles())
    (_, covariance), (variance, _) = moments.weighted_sums(left, weights)
    mean, sd = design.mean(0) @ slopes, np.sqrt(variance)
    scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-5 * np.abs(mean))
    found = {"pattern": covariance * scale, "mean": mean}
    if scan is not None:
        found["subject"] = found["pattern"] * moments.residual(*scan, slopes)[0] * scale
    return found
