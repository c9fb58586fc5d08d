"""The last step of every marker: its raw output and the scans' levels become a score."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from distmarker.markers import link
from distmarker.markers.preparation.levels import LevelFeature
from distmarker.markers.split import Split


def _features(used: list[LevelFeature | None], levels: list[np.ndarray], design: np.ndarray) -> np.ndarray:
    columns = [feature(level, design) for feature, level in zip(used, levels, strict=True) if feature]
    return np.reshape(columns, (len(columns), len(design))).T


@dataclass(frozen=True)
class Calibration:
    """The link's coefficients, and each modality's level feature where it has one."""

    coefficients: np.ndarray
    levels: list[LevelFeature | None]

    @classmethod
    def learn(
        cls, held_out: np.ndarray | None, levels: list[np.ndarray], split: Split, use_levels: bool
    ) -> Self:
        """Learn from the training rows' out-of-fold outputs, if there are any, and every row's levels."""
        design, own = split.design[split.training], [level[split.training] for level in levels]
        used = [
            LevelFeature.learn(level, design, split.y, split.groups) if use_levels else None for level in own
        ]
        features = _features(used, own, design)
        if held_out is None:
            return cls(link.uncalibrated(features, split.y), used)
        return cls(link.calibrate(np.column_stack([held_out, features]), split.y), used)

    def logits(self, raw: np.ndarray, levels: list[np.ndarray], design: np.ndarray) -> np.ndarray:
        """Each row's log odds of being a control."""
        return link.apply(self.coefficients, np.column_stack([raw, _features(self.levels, levels, design)]))

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """The scores that users see."""
        return expit(logits)

    def to_json(self) -> dict[str, Any]:
        """The calibration as plain values."""
        return {"coefficients": self.coefficients.tolist(), "levels": [f and asdict(f) for f in self.levels]}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        return cls(np.array(saved["coefficients"]), [f and LevelFeature(**f) for f in saved["levels"]])
