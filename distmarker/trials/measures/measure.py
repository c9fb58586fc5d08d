"""What the resampling asks of an outcome, whatever the design."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

Columns = dict[str, np.ndarray]
DUST = 1e-10


class Measure(ABC):
    """One outcome on n subjects."""

    decline: np.ndarray
    """(n,): each subject's own decline, NaN where unknown."""
    used: np.ndarray
    """(n,): whose follow-up tells anything of the effect. The others count in shares and in the loss."""
    months: np.ndarray
    """(n,): the time that each subject's decline spans."""

    @property
    def known(self) -> np.ndarray:
        """(n,): whose own decline was seen in full. A subgroup needs enough of them to be chosen."""
        return ~np.isnan(self.decline)

    @property
    def changed(self) -> np.ndarray:
        """(n,): who was seen to change at all."""
        return np.nan_to_num(self.decline) != 0

    @abstractmethod
    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        """For K subgroups (K, n): each subject's terms (n, K, f), and the subgroups' `mean`, `sd`, ..."""

    @abstractmethod
    def effect(self, sums: np.ndarray) -> np.ndarray:
        """The effect (...) from sums of the terms (..., f). The first term counts subjects."""

    def surest(self, subjects: np.ndarray, tail: float) -> np.ndarray | float:
        """The highest lower bound on the effect that so many subjects could ever support."""
        return np.inf


class MeanDecline(Measure):
    """An effect that is a mean decline over an SD."""

    covariates: Sequence[np.ndarray] = ()
    """What that SD is adjusted for, each (n,)."""

    @cached_property
    def per_jump(self) -> float:
        """How much the mean rises if every visit after baseline reads one unit worse."""
        return 1.0

    @abstractmethod
    def mean_and_sd(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (...), in the outcome's unit, from sums of the terms (..., f)."""

    def effect(self, sums: np.ndarray) -> np.ndarray:
        mean, sd = self.mean_and_sd(sums)
        return np.where(mean == 0, 0, mean / sd)
