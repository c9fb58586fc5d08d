"""Which scans a marker learns from, and which it only scores."""

from dataclasses import dataclass

import numpy as np

from distmarker.markers import folds, link
from distmarker.markers.streams import Stream, stream


@dataclass(frozen=True)
class Split:
    """Labels and groups are held for the training rows alone, so no stage can see a test label."""

    rows: np.ndarray
    """The cohort's rows that get a score, ascending."""
    training: np.ndarray
    """The places in `rows` to learn from, ascending."""
    y: np.ndarray
    """1 for a control and 0 for a case; or a numeric target, standardised."""
    groups: np.ndarray
    """Scans with one number stay in one inner fold."""
    design: np.ndarray
    """(rows, columns), coded as learned from the training rows."""
    units: tuple[float, float] | None = None
    """The mean and SD of a numeric target among the training rows."""

    @property
    def numeric(self) -> bool:
        """Whether the target is a number rather than two groups."""
        return self.units is not None

    @property
    def weights(self) -> np.ndarray:
        """The training rows' weights, of mean 1. Two groups weigh the same in total."""
        return link.row_weights(self.y, self.numeric)

    def inner_folds(self, most: int, seed: int) -> np.ndarray:
        """Each training row's fold, of as many as the subjects allow."""
        count = min(most, folds.independent(self.y, self.groups, self.numeric))
        return folds.stratified(
            folds.strata(self.y, self.numeric), self.groups, count, stream(seed, Stream.INNER_FOLDS)
        )
