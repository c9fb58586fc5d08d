"""The last step of every marker: its raw outputs and the scans' levels become a score."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from distmarker.markers import fusion, link
from distmarker.markers.preparation.levels import LevelFeature
from distmarker.markers.split import Split


def _features(
    used: Sequence[LevelFeature | None], levels: Sequence[np.ndarray], design: np.ndarray
) -> np.ndarray:
    columns = [feature(level, design) for feature, level in zip(used, levels, strict=True) if feature]
    return np.reshape(columns, (len(columns), len(design))).T


@dataclass(frozen=True)
class Calibration:
    """The link from raw outputs, one for each problem that the method solved, and from levels."""

    coefficients: np.ndarray
    """The intercept, each output's slope, and each level feature's."""
    levels: list[LevelFeature | None]
    """By modality."""
    units: tuple[float, float] | None = None
    """A numeric target's training mean and SD."""

    @classmethod
    def learn(
        cls,
        held_out: np.ndarray | None,
        used: list[LevelFeature | None],
        levels: Sequence[np.ndarray],
        split: Split,
    ) -> Self:
        """Learn from any out-of-fold outputs (training rows, problems), and from every row's levels."""
        features = _features(used, levels, split.design)[split.training]
        if held_out is None:
            return cls(link.uncalibrated(features, split.y, split.numeric), used, split.units)
        return cls(fusion.fuse(held_out, features, split), used, split.units)

    def logits(self, raw: np.ndarray, levels: Sequence[np.ndarray], design: np.ndarray) -> np.ndarray:
        """From outputs (rows, problems): the log odds of being a control, or the standardised target."""
        return link.apply(self.coefficients, np.column_stack([raw, _features(self.levels, levels, design)]))

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """The scores that users see: between 0 and 1, or in the target's units."""
        return link.scores(logits, self.units)

    def shares(self, held_out: np.ndarray) -> np.ndarray:
        """Each output's share of the weight: its slope times its SD."""
        weights = self.coefficients[1 : 1 + held_out.shape[1]] * held_out.std(0)
        return weights / (weights.sum() or 1)

    def to_json(self) -> dict[str, Any]:
        """The calibration as plain values."""
        levels = [feature and asdict(feature) for feature in self.levels]
        return {"coefficients": self.coefficients.tolist(), "levels": levels, "units": self.units}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_json`."""
        levels = [feature and LevelFeature(**feature) for feature in saved["levels"]]
        return cls(np.array(saved["coefficients"]), levels, saved.get("units"))
