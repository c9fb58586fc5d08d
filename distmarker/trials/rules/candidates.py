"""The rules that a search offers: cut-offs, windows, or bounds on two markers at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Self

import numpy as np

from distmarker.settings.conditions import Condition
from distmarker.trials.rules.rule import Bounds, bound

SHARES = np.arange(9, 0, -1) / 10
"""The shares that cut-offs aim to keep, besides everyone."""
FEWEST = 30
"""Subjects that a subgroup needs to be chosen, and changed subjects that a row needs to go unmarked."""
_PAIR_SHARES = (SHARES, np.array([0.8, 0.6, 0.4, 0.2]), np.array([2, 1]) / 3, np.array([0.5]))
_MOST_PAIRS = 1200
"""Each marker of a pair is cut at the finest of those shares that gives no more rules than this."""


def meeting(bounds: Bounds, values: Mapping[str, np.ndarray], subjects: int) -> np.ndarray:
    """Who is within all the bounds."""
    return np.logical_and.reduce(
        [np.ones(subjects, bool), *(own.holds(values[own.column]) for own in bounds)]
    )


def _cutoffs(
    name: str, marker: np.ndarray, side: str, shares: np.ndarray
) -> tuple[list[Condition], np.ndarray]:
    """Bounds at the marker's own values, widest first, and the place of the one nearest each share."""
    sign = 1 if side == "low" else -1
    values, counts = np.unique(sign * marker, return_counts=True)
    if len(values) < 2:
        return [], np.full(len(shares), -1)
    places = np.abs(np.cumsum(counts)[:-1, None] - np.round(shares * len(marker), 6)).argmin(0)
    distinct, which = np.unique(-places, return_inverse=True)
    return [bound(name, "<=" if side == "low" else ">=", sign * value) for value in values[-distinct]], which


@dataclass(frozen=True)
class Candidates:
    """K rules. The first has no bound, and keeps everyone. Tied values always stay together."""

    rules: list[Bounds]
    sides: list[str]
    """Of each: 'low', 'high', 'middle', 'pair' or 'fixed'; '' for everyone."""
    nearest: dict[str, np.ndarray] = field(default_factory=dict)
    """For plain cut-offs, the rule on each side that is nearest each of `SHARES`."""

    @classmethod
    def cutoffs(cls, name: str, marker: np.ndarray, keep: str | None) -> Self:
        """Cut `marker` (n,) from the end to `keep`, or from both ends."""
        rules: list[Bounds] = [()]
        sides, nearest = [""], {}
        for side in [keep] if keep else ["low", "high"]:
            bounds, which = _cutoffs(name, marker, side, SHARES)
            nearest[side] = np.where(which < 0, 0, len(rules) + which)
            rules += [(own,) for own in bounds]
            sides += [side] * len(bounds)
        return cls(rules, sides, nearest)

    @classmethod
    def _distinct(cls, rules: list[Bounds], side: str, values: Mapping[str, np.ndarray]) -> Self:
        """The rules that keep enough subjects. Of those that keep the same ones, the first."""
        subjects = len(next(iter(values.values())))
        found: dict[bytes, Bounds] = {}
        for rule in [(), *rules]:
            if (inside := meeting(rule, values, subjects)).sum() >= FEWEST or not rule:
                found.setdefault(inside.tobytes(), rule)
        return cls(list(found.values()), ["", *[side] * (len(found) - 1)])

    @classmethod
    def windows(cls, name: str, marker: np.ndarray) -> Self:
        """Every window between two cut-offs, and those that are open at one end."""
        lower, upper = (_cutoffs(name, marker, side, SHARES)[0] for side in ("high", "low"))
        return cls._distinct([*zip(lower), *zip(upper), *product(lower, upper)], "middle", {name: marker})

    @classmethod
    def pairs(cls, markers: Mapping[str, np.ndarray], keep: Mapping[str, str | None]) -> Self:
        """A cut-off on each of two markers, for every two. Where no end to `keep` is known, both."""
        sides = {
            name: [str(keep[name])] if keep[name] in ("low", "high") else ["low", "high"] for name in markers
        }
        ends = sum(len(sides[one]) * len(sides[other]) for one, other in combinations(markers, 2))
        shares = next((own for own in _PAIR_SHARES if ends * len(own) ** 2 <= _MOST_PAIRS), _PAIR_SHARES[-1])
        bounds = [
            [own for side in sides[name] for own in _cutoffs(name, marker, side, shares)[0]]
            for name, marker in markers.items()
        ]
        rules: list[Bounds] = [rule for two in combinations(bounds, 2) for rule in product(*two)]
        return cls._distinct(rules, "pair", markers)

    @classmethod
    def fixed(cls, bounds: Bounds) -> Self:
        """One rule, fixed in advance."""
        return cls([(), bounds], ["", "fixed"])
