"""Evens out skewed features, such as laboratory values, whose few large values would otherwise rule a fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

_FEWEST_VALUES = 10
"""A feature with fewer distinct values is a code or a grade, and keeps its spacing."""


@dataclass(frozen=True)
class Unskew:
    """Yeo and Johnson's transform of standardised features, standardised again. Each field is (features,).

    Values are first held to the training range, outside which a power could run away.
    """

    power: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, x: np.ndarray) -> Self:
        """Learn from x (rows, features), which has NaN where missing."""
        from scipy.stats import yeojohnson, yeojohnson_normmax  # Slow to load, and most models need none.

        fields = np.tile([1.0, -np.inf, np.inf, 0.0, 1.0], (x.shape[1], 1))
        for j, column in enumerate(x.T):
            if len(np.unique(known := column[~np.isnan(column)])) >= _FEWEST_VALUES:
                # Rounded, so that the last digits of the input cannot move it.
                power = round(float(yeojohnson_normmax(known)), 2)
                even = yeojohnson(known, power)
                fields[j] = power, known.min(), known.max(), even.mean(), even.std()
        return cls(*fields.T)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The transformed features."""
        x = np.clip(x, self.lowest, self.highest)
        even = np.where(x >= 0, boxcox1p(np.abs(x), self.power), -boxcox1p(np.abs(x), 2 - self.power))
        return (even - self.centre) / self.scale

    def undo(self, values: np.ndarray, feature: int) -> np.ndarray:
        """The inverse of `apply`, for values of one feature within its training range."""
        even, power = self.centre[feature] + self.scale[feature] * values, self.power[feature]
        return np.sign(even) * inv_boxcox1p(np.abs(even), np.where(even >= 0, power, 2 - power))
