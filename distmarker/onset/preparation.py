"""Adjusting, filling, standardising and selecting features, all learned on training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.onset.data import Data
from distmarker.onset.kernels.notation import named_features
from distmarker.onset.sample import Sample
from distmarker.onset.selection import select
from distmarker.settings.onset import KernelSearchSettings

FEW_FEATURES = 10
"""Up to this many, ARD can weigh every feature, and selecting first could only lose one."""


def _centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and SD over its known values. A constant column's scale is infinite."""
    known = np.ma.masked_invalid(values)
    centre, scale = known.mean(0).filled(0), known.std(0).filled(0)
    return centre, np.where(scale > 1e-12 * np.abs(centre), scale, np.inf)


@dataclass(frozen=True)
class Preparation:
    """Turns features into standardised residuals from their linear fit on the confounders.

    A missing feature becomes 0, the value that the confounders predict; a missing confounder, its mean.
    `slopes` is (1 + confounders, features), with the intercepts first.
    """

    confounder_centre: np.ndarray
    confounder_scale: np.ndarray
    slopes: np.ndarray
    scale: np.ndarray
    target_centre: np.ndarray
    target_scale: np.ndarray

    @classmethod
    def learn(cls, data: Data) -> Self:
        """Learn from these rows. A feature with nothing left to vary gets an infinite scale."""
        centre, scale = _centre_and_scale(data.confounders)
        design = _design(data.confounders, centre, scale)
        slopes, spread = np.zeros((design.shape[1], len(data.names))), np.full(len(data.names), np.inf)
        for j, column in enumerate(data.x.T):
            if (known := ~np.isnan(column)).any():
                slopes[:, j] = np.linalg.lstsq(design[known], column[known])[0]
                left = (column[known] - design[known] @ slopes[:, j]).std()
                spread[j] = left if left > 1e-9 * np.abs(column[known]).max() else np.inf
        return cls(centre, scale, slopes, spread, np.array(data.y.mean()), np.array(data.y.std() or 1.0))

    def features(self, x: np.ndarray, confounders: np.ndarray) -> np.ndarray:
        """The prepared features, (rows, features)."""
        expected = _design(confounders, self.confounder_centre, self.confounder_scale) @ self.slopes
        return np.nan_to_num((x - expected) / self.scale)

    def sample(self, data: Data) -> Sample:
        """The prepared features and target."""
        y = (data.y - self.target_centre) / self.target_scale
        return Sample(self.features(data.x, data.confounders), y, data.groups)


def _design(confounders: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(confounders)), np.nan_to_num((confounders - centre) / scale)])


def choose_features(data: Data, settings: KernelSearchSettings) -> list[int]:
    """The features that vary and pass selection, with those that a named kernel asks for."""
    preparation = Preparation.learn(data)
    kept = np.flatnonzero(np.isfinite(preparation.scale))
    if len(kept) > {"auto": FEW_FEATURES, "always": 0, "never": np.inf}[settings.select_features]:
        sample = preparation.sample(data)
        varying = Sample(sample.x[:, kept], sample.y, sample.groups)
        kept = kept[select(varying, np.random.default_rng([settings.seed, 1]))]
    named = named_features(settings.kernel, data.names) if settings.kernel else []
    return sorted({*kept.tolist(), *named})
