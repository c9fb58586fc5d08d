"""How well out-of-fold scores separate controls (1) from cases (0), and how sure that is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from distmarker.markers.link import balanced, logistic, regress

RESAMPLES = 1000
_BATCH = 100


def pairs(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted counts (2, draws) of control-case pairs in the right order, and of all pairs."""
    order = np.flatnonzero(y == 0)[np.argsort(scores[y == 0])]
    below = np.pad(np.cumsum(weights[:, order], 1), ((0, 0), (1, 0)))
    left, right = (np.searchsorted(scores[order], scores[y == 1], side) for side in ("left", "right"))
    controls = weights[:, y == 1]
    return np.array(
        [(controls * (below[:, left] + below[:, right])).sum(1) / 2, controls.sum(1) * below[:, -1]]
    )


def resampled_weights(groups: np.ndarray, seed: int | None) -> Iterator[np.ndarray]:
    """Batches (draws, rows) of how often each row's group is drawn in a bootstrap; none without a seed."""
    if seed is not None:
        rng, codes = np.random.default_rng(seed), np.unique(groups, return_inverse=True)[1]
        size = codes.max() + 1
        for _ in range(RESAMPLES // _BATCH):
            yield rng.multinomial(size, np.full(size, 1 / size), _BATCH)[:, codes]


@dataclass(frozen=True)
class Estimate:
    """A cross-validated measure, and its departure from that in each resample of the groups."""

    value: float
    errors: np.ndarray

    @classmethod
    def of(cls, measure: Callable[[np.ndarray], np.ndarray], groups: np.ndarray, seed: int | None) -> Self:
        """From a measure of weightings (draws, rows). A seed resamples the groups, alike for any measure."""
        with np.errstate(invalid="ignore"):
            value = float(measure(np.ones((1, len(groups))))[0])
            resampled = np.concatenate([np.empty(0), *map(measure, resampled_weights(groups, seed))])
        return cls(value, (resampled - value) * np.sqrt(cls.inflation(value)))

    @staticmethod
    def inflation(value: float) -> float:
        """The factor on the resamples' variance, since each subject also trained the other folds' markers."""
        return 1.0

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.errors - other.errors)

    @property
    def margin(self) -> float:
        """Half the 95% interval, which does not shrink to zero as the same subjects are split again."""
        known = self.errors[np.isfinite(self.errors)]
        return float(1.96 * known.std()) if len(known) else np.nan


@dataclass(frozen=True)
class Auc(Estimate):
    """A cross-validated AUC."""

    @staticmethod
    def inflation(value: float) -> float:
        """The variance doubles at chance, and less as the marker's direction becomes certain."""
        return 1 + 4 * value * (1 - value)

    def interval(self, smaller_class: int) -> tuple[float, float]:
        """The 95% interval, formed on the logit scale. `smaller_class` bounds it when no pair is wrong."""
        if not 0 < self.value < 1 or not self.margin:
            sure = 0.025 ** (1 / smaller_class)
            return self.value * sure, 1 - (1 - self.value) * sure
        reach = self.margin / (self.value * (1 - self.value))
        low, high = logistic(np.log(self.value / (1 - self.value)) + np.array([-reach, reach]))
        return float(low), float(high)


def auc(scores: np.ndarray, folds: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int | None) -> Auc:
    """The AUC of scores (repeats, rows), over pairs within a fold, since each fold has its own model.

    A seed also resamples the groups, alike in every repeat and for every method given that seed.
    """
    members = [(repeat, np.flatnonzero(row == k)) for repeat, row in enumerate(folds) for k in np.unique(row)]

    def measure(weights: np.ndarray) -> np.ndarray:
        right, every = np.sum([pairs(scores[r, rows], y[rows], weights[:, rows]) for r, rows in members], 0)
        return right / every

    return Auc.of(measure, groups, seed)


def summary(scores: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Accuracy at ½ and calibration of scores (repeats, rows). Sensitivity is the share of cases found."""
    flat, labels = scores.ravel(), np.tile(y, len(scores))
    weights, inside = balanced(labels), np.clip(flat, 1e-12, 1 - 1e-12)
    intercept, slope = regress(np.log(inside / (1 - inside))[:, None], labels, np.array([-np.inf]))
    return {
        "balanced_accuracy": float(np.mean(weights * ((flat >= 0.5) == labels))),
        "sensitivity": float(np.mean(flat[labels == 0] < 0.5)),
        "specificity": float(np.mean(flat[labels == 1] >= 0.5)),
        "brier": float(np.mean(weights * (flat - labels) ** 2)),
        "calibration_slope": float(slope),
        "calibration_intercept": float(intercept),
    }


def roc(scores: np.ndarray, y: np.ndarray, points: int = 101) -> tuple[np.ndarray, np.ndarray]:
    """The share of controls called cases, and the share of cases found, averaged over the repeats."""
    wrong = np.linspace(0, 1, points)
    cuts = np.quantile(scores[:, y == 1], wrong, axis=1, method="higher")
    found = (scores[None, :, y == 0] < cuts[:, :, None]).mean((1, 2))
    return wrong, np.append(found[:-1], 1)


def reliability(scores: np.ndarray, y: np.ndarray, bins: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the share of controls in equal bins, with both groups weighted equally."""
    flat, labels = scores.ravel(), np.tile(y, len(scores))
    weights, parts = balanced(labels), np.array_split(np.argsort(flat), bins)
    means = np.array([[np.average(v[part], weights=weights[part]) for part in parts] for v in (flat, labels)])
    return means[0], means[1]
