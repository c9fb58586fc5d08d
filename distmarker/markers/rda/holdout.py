"""Which training rows each tessellation learns from, and which it is pooled on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.errors import UserError
from distmarker.markers.split import Split
from distmarker.settings.markers import MarkerSettings


@dataclass(frozen=True)
class Holdout:
    """Both arrays are (tessellations, training rows) of booleans."""

    learns: np.ndarray
    pools: np.ndarray

    @classmethod
    def of(cls, split: Split, settings: MarkerSettings) -> Self:
        """One tessellation per inner fold; or, with no folds, one that learns and pools on all rows."""
        if not settings.holdout_folds:
            everyone = np.ones((1, len(split.y)), bool)
            return cls(everyone, everyone)
        folds = split.inner_folds(settings.holdout_folds, settings.seed)
        held = folds == np.unique(folds)[:, None]
        if any(len(np.unique(split.y[~rows])) < 2 for rows in held):
            raise UserError(
                "One group of related scans holds all the controls, all the cases or all that varies."
            )
        return cls(~held, held)
