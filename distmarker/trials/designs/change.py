"""A test of the change from baseline at the horizon."""

import math
from typing import TYPE_CHECKING

from distmarker.settings.trials import Analysis, SampleSize
from distmarker.trials.design import Design

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.outcome import Outcome, Sample
    from distmarker.trials.measures import Measure


class Change(Design):
    """The effect is the mean decline over the SD of the change."""

    title = "change from baseline"
    figures = frozenset({"change", "sd"})
    options = frozenset({"test", "variance"})

    def sample(self, outcome: "Outcome", nearest: "Sample", window: float) -> "Sample":

        from distmarker.trials.follow_up.population import leave_out

        why = f"with no {outcome.name} within {window:g} months of month {outcome.analysis.horizon:g}"
        leave_out(nearest.reasons, ~nearest.reached, why)
        return nearest

    def measure(self, outcome: "Outcome", sample: "Sample", marker: "np.ndarray | None") -> "Measure":
        from distmarker.trials import measures

        start, end = outcome.sign * sample.start[sample.kept], outcome.sign * sample.end[sample.kept]
        paper = outcome.analysis.variance == "paper"
        return measures.PaperChange(start, end) if paper else measures.Change(end - start)

    def effect(self, settings: SampleSize) -> float:
        assert settings.change and settings.sd
        return abs(settings.change) / (settings.sd * math.sqrt(1 - (settings.correlation or 0.0) ** 2))

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"Change in {outcomes} was taken at the visit nearest month {analysis.horizon:g}, within "
            f"{analysis.window:g} months."
            + " It was adjusted for the marker as well as for baseline." * analysis.adjust_marker
            + " Its variance was the mean of those at the start and at the end."
            * (analysis.variance == "paper")
        )
