"""The subgroups that a marker's cut-offs keep."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SHARES = np.arange(9, 0, -1) / 10
"""The shares that cut-offs aim to keep, besides everyone."""


@dataclass(frozen=True)
class Subgroups:
    """K subgroups of n subjects. The first is everyone."""

    members: np.ndarray
    """(K, n) bool."""
    side: np.ndarray
    """(K,): 'low' keeps values at or below the cut-off, 'high' at or above it; '' for everyone."""
    cutoff: np.ndarray
    """(K,), each a value that the marker takes; NaN for everyone."""
    nearest: dict[str, np.ndarray]
    """For each side, the subgroup nearest each of `SHARES`."""

    @classmethod
    def of(cls, marker: np.ndarray, keep: str | None) -> Self:
        """Cut `marker` (n,) from the end to `keep`, or from both ends. Tied values stay together."""
        members, sides, cutoffs, nearest = [np.ones(len(marker), bool)], [""], [np.nan], {}
        for side in [keep] if keep else ["low", "high"]:
            sign = 1 if side == "low" else -1
            values, counts = np.unique(sign * marker, return_counts=True)
            kept = np.cumsum(counts)[:-1]
            if not len(kept):
                nearest[side] = np.zeros(len(SHARES), int)
                continue
            places = np.abs(kept[:, None] - np.round(SHARES * len(marker), 6)).argmin(0)
            distinct, which = np.unique(-places, return_inverse=True)
            nearest[side] = len(members) + which
            for value in values[-distinct]:
                members.append(sign * marker <= value)
                sides.append(side)
                cutoffs.append(sign * value)
        return cls(np.array(members), np.array(sides), np.array(cutoffs), nearest)
