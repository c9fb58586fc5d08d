"""How one modality's scans are prepared. Training, scoring and maps all follow the same recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from distmarker.markers.preparation.steps import Divide, Step


@dataclass(frozen=True)
class Recipe:
    """What was learned of a modality's values, apart from its mask."""

    divides: bool
    """Whether each scan is divided by its level."""

    @classmethod
    def load(cls, settings: Mapping[str, Any]) -> Self:
        """The recipe of a stored model."""
        return cls(settings["scaling"] != "none")

    def steps(self, levels: np.ndarray) -> tuple[Step, ...]:
        """The steps for scans with these levels."""
        return (Divide(levels),) if self.divides else ()
