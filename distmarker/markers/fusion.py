"""Weighs modalities by their out-of-fold worth, so that a weak one costs nothing and a good one adds.

Each modality has its own marker. Their outputs on training subjects whom they did not see are stacked by
one regression with no negative slope. A modality enters only on evidence: a slope fitted to noise is noise.
"""

import numpy as np

from distmarker.markers import link
from distmarker.markers.split import Split

EVIDENCE = 2.0
"""The standard errors by which a modality's out-of-fold output must follow the target, and add to
the others."""


def worth(held_out: np.ndarray, split: Split) -> np.ndarray:
    """The correlation of each column (training rows, modalities) with the target, in standard errors."""
    centred, y = held_out - held_out.mean(0), split.y - split.y.mean()
    lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(y)
    correlations = np.divide(y @ centred, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    return correlations * np.sqrt(len(np.unique(split.groups)))


def _deviance(features: np.ndarray, split: Split) -> float:
    """Minus twice the link's log likelihood, counting each group of scans once."""
    fitted = link.apply(link.calibrate(features, split.y, split.numeric), features)
    loss, subjects = link.losses(fitted, split.y, split.numeric).mean(), len(np.unique(split.groups))
    return float(subjects * (np.log(loss + 1e-12) if split.numeric else 2 * loss))


def fuse(held_out: np.ndarray, levels: np.ndarray, split: Split) -> np.ndarray:
    """The link's intercept, a slope for each column of `held_out`, and one for each column of `levels`."""
    evidence, features = worth(held_out, split), np.column_stack([held_out, levels])
    best, *others = np.argsort(-evidence, kind="stable")
    kept = [best, *range(len(evidence), features.shape[1])]
    for other in (m for m in others if evidence[m] > EVIDENCE):
        if _deviance(features[:, kept], split) - _deviance(features[:, [*kept, other]], split) > EVIDENCE**2:
            kept.append(other)
    coefficients = np.zeros(1 + features.shape[1])
    coefficients[[0, *np.add(kept, 1)]] = link.calibrate(features[:, kept], split.y, split.numeric)
    return coefficients
