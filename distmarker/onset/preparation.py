"""Adjusting, filling, standardising and selecting features, all learned on training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.onset.data import Data
from distmarker.onset.kernels.notation import named_features
from distmarker.onset.likelihoods.censored import Censored
from distmarker.onset.likelihoods.time_scale import TimeScale
from distmarker.onset.sample import Sample
from distmarker.onset.selection import select
from distmarker.onset.skew import Unskew
from distmarker.settings.onset import KernelSearchSettings

FEW_FEATURES = 10
"""Up to this many, ARD can weigh every feature, and selecting first could only lose one."""


def _centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and SD over its known values. A constant column's scale is infinite."""
    known = np.ma.masked_invalid(values)
    centre, scale = known.mean(0).filled(0), known.std(0).filled(0)
    return centre, np.where(scale > 1e-12 * np.abs(centre), scale, np.inf)


def target_centre_and_scale(y: np.ndarray, event: np.ndarray | None) -> tuple[float, float]:
    """The mean and SD of the target; where it is censored, those of the normal that fits it best."""
    return (y.mean(), y.std() or 1.0) if event is None else Censored(y, event).best_normal()


@dataclass(frozen=True)
class Preparation:
    """Turns features into standardised residuals from their linear fit on the confounders.

    A missing feature becomes 0, the value that the confounders predict; a missing confounder, its mean.
    `slopes` is (1 + confounders, features), with the intercepts first. For a censored target, which
    has too few events to learn each feature's curve from, features are unskewed and `time` is transformed.
    """

    confounder_centre: np.ndarray
    confounder_scale: np.ndarray
    slopes: np.ndarray
    scale: np.ndarray
    target_centre: np.ndarray
    target_scale: np.ndarray
    time: TimeScale | None = None
    unskew: Unskew | None = None

    @classmethod
    def learn(cls, data: Data, time: TimeScale | None = None) -> Self:
        """Learn from these rows. A feature with nothing left to vary gets an infinite scale."""
        centre, scale = _centre_and_scale(data.confounders)
        design = _design(data.confounders, centre, scale)
        slopes, spread = np.zeros((design.shape[1], len(data.names))), np.full(len(data.names), np.inf)
        for j, column in enumerate(data.x.T):
            if (known := ~np.isnan(column)).any():
                slopes[:, j] = np.linalg.lstsq(design[known], column[known])[0]
                left = (column[known] - design[known] @ slopes[:, j]).std()
                spread[j] = left if left > 1e-9 * np.abs(column[known]).max() else np.inf
        y, unskew = data.y, None
        if data.event is not None:
            time = time or TimeScale.around(data.y, data.event)
            y, unskew = time.transform(y), Unskew.learn((data.x - design @ slopes) / spread)
        target_centre, target_scale = map(np.array, target_centre_and_scale(y, data.event))
        return cls(centre, scale, slopes, spread, target_centre, target_scale, time, unskew)

    def features(self, x: np.ndarray, confounders: np.ndarray) -> np.ndarray:
        """The prepared features, (rows, features)."""
        expected = _design(confounders, self.confounder_centre, self.confounder_scale) @ self.slopes
        residuals = (x - expected) / self.scale
        return np.nan_to_num(self.unskew.apply(residuals) if self.unskew else residuals)

    def sample(self, data: Data) -> Sample:
        """The prepared features and target."""
        y = ((self.time.transform(data.y) if self.time else data.y) - self.target_centre) / self.target_scale
        return Sample(self.features(data.x, data.confounders), y, data.groups, data.event)

    def log_stretch(self, data: Data) -> float:
        """What turns a log likelihood of the prepared target into one in the target's own units."""
        known = data.y if data.event is None else data.y[data.event]
        bent = float(self.time.log_slope(known).sum()) if self.time else 0.0
        return bent - len(known) * float(np.log(self.target_scale))


def _design(confounders: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(confounders)), np.nan_to_num((confounders - centre) / scale)])


def choose_features(data: Data, settings: KernelSearchSettings) -> list[int]:
    """The features that vary and pass selection, with those that a named kernel asks for."""
    preparation = Preparation.learn(data)
    kept = np.flatnonzero(np.isfinite(preparation.scale))
    if len(kept) > {"auto": FEW_FEATURES, "always": 0, "never": np.inf}[settings.select_features]:
        sample = preparation.sample(data)
        # A censored row stands in with the time that is to be expected of it, knowing no feature.
        expected = sample.likelihood().residuals(sample.y, np.ones(len(sample)))
        varying = Sample(sample.x[:, kept], expected, sample.groups)
        kept = kept[select(varying, np.random.default_rng([settings.seed, 1]))]
    named = named_features(settings.kernel, data.names) if settings.kernel else []
    return sorted({*kept.tolist(), *named})
