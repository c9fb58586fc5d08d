"""Which scans a marker learns from, and which it only scores."""

from dataclasses import dataclass

import numpy as np

from distmarker.markers import folds
from distmarker.markers.streams import Stream, stream


@dataclass(frozen=True)
class Split:
    """Labels and groups are held for the training rows alone, so no stage can see a test label."""

    rows: np.ndarray
    """The cohort's rows that get a score, ascending."""
    training: np.ndarray
    """The places in `rows` to learn from, ascending."""
    y: np.ndarray
    """1 for a control and 0 for a case."""
    groups: np.ndarray
    """Scans with one number stay in one inner fold."""
    design: np.ndarray
    """(rows, columns), coded as learned from the training rows."""

    def inner_folds(self, most: int, seed: int) -> np.ndarray:
        """Each training row's fold, of as many as the smaller class allows."""
        count = min(most, *folds.groups_per_class(self.y, self.groups))
        return folds.stratified(self.y, self.groups, count, stream(seed, Stream.INNER_FOLDS))
