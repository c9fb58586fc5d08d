"""Weighs the learners' pooled output against the cover's, by how each does out of fold."""

import numpy as np

from distmarker.markers import fusion
from distmarker.markers.rda.pooling import Pooled
from distmarker.markers.rda.readout import Readout
from distmarker.markers.split import Split

_SHARES = np.linspace(0, 1, 21)
_CONSTANT = 1e-9
"""An output whose SD is less differs only by rounding."""


def cover_share(learners: np.ndarray, cover: np.ndarray, split: Split) -> float:
    """The mean of all shares, each weighed by the likelihood of a line from its mix to the target.

    Both held-out outputs have the same SD. The share stays near a half until the subjects show which is
    better, where the best-looking share would follow their noise.
    """
    from scipy.special import softmax  # Here, since scoring would wait for it.

    subjects, mixes = len(np.unique(split.groups)), np.outer(learners, 1 - _SHARES) + np.outer(cover, _SHARES)
    explained = np.clip(fusion.worth(mixes, split) / subjects**0.5, 0, 1 - 1e-9) ** 2
    return float(softmax(-subjects / 2 * np.log1p(-explained)) @ _SHARES)


def blend(pooled: Pooled, readout: Readout, split: Split) -> tuple[Pooled, float]:
    """One modality's learners with its cover added, and the cover's share."""
    assert pooled.held_out is not None
    spreads = pooled.held_out.std(), readout.held_out.std()
    learners, cover = (1 / sd if sd > _CONSTANT else 0.0 for sd in spreads)
    share = cover_share(learners * pooled.held_out, cover * readout.held_out, split)
    learners, cover = (1 - share) * learners, share * cover
    blended = Pooled(
        [{"weights": learners * pooled.weights[0]["weights"], "cover": cover * readout.weights}],
        float(learners * pooled.intercept + cover * readout.intercept),
        learners * pooled.raw + cover * readout.raw,
        learners * pooled.held_out + cover * readout.held_out,
    )
    return blended, share
