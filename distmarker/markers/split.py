"""Which scans a marker learns from, and which it only scores."""

from dataclasses import dataclass

import numpy as np

from distmarker.markers import folds, link
from distmarker.markers.sites import numbered, rank_test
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
    sites: np.ndarray | None = None
    """Each row's site, or "" if it is not known."""
    new_site: np.ndarray | None = None
    """Where a whole site is left out, the places of the scans from which harmonising may learn it."""

    @property
    def training_sites(self) -> np.ndarray:
        """The training rows' numbered sites."""
        return numbered(None if self.sites is None else self.sites[self.training], len(self.y))

    @property
    def numeric(self) -> bool:
        """Whether the target is a number rather than two groups."""
        return self.units is not None

    @property
    def weights(self) -> np.ndarray:
        """The training rows' weights, of mean 1. Two groups weigh the same in total."""
        return link.row_weights(self.y, self.numeric)

    def rank_test(self, values: np.ndarray) -> float:
        """By how many standard errors the training rows' values follow the target within sites.

        Each group gives one row, or one for each side of the target, as a matched pair does.
        """
        sides = self.groups * 2 + (self.y > np.median(self.y) if self.numeric else self.y).astype(int)
        rows = np.unique(sides, return_index=True)[1]
        return rank_test(values[rows], self.y[rows], self.training_sites[rows])

    def inner_folds(self, most: int, seed: int) -> np.ndarray:
        """Each training row's fold, of as many as the subjects allow."""
        count = min(most, folds.independent(self.y, self.groups, self.numeric))
        return folds.stratified(
            folds.strata(self.y, self.numeric), self.groups, count, stream(seed, Stream.INNER_FOLDS)
        )
