"""A test of the change at the horizon, adjusted for the outcome's baseline."""

import math
from typing import TYPE_CHECKING

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize
from distmarker.trials.design import Row
from distmarker.trials.designs.change import Change

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure


class Ancova(Change):
    """The effect is the mean decline over the SD that the covariates leave."""

    title = "change adjusted for baseline"
    figures = frozenset({"change", "sd", "correlation"})
    options = frozenset({"test", "adjust_marker"})

    def covariates(self, markers: int) -> int:
        return 1 + markers

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures import change

        return change.Change(follow_up, [follow_up.start, *markers])

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        if settings.correlation in (-1, 1):
            raise UserError("A correlation of 1 or -1 leaves no variance. Give one between them.")
        return self.figures

    def course(self, settings: SampleSize) -> Row:
        return {
            "effect": super().course(settings)["effect"] / math.sqrt(1 - (settings.correlation or 0) ** 2)
        }

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        covariates = "the marker as well as for baseline" if analysis.adjust_marker else "baseline"
        return f"{super().describe(analysis, outcomes)} It was adjusted for {covariates}."
