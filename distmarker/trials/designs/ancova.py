"""A test of the change at the horizon, adjusted for the outcome's baseline."""

from dataclasses import replace
from typing import TYPE_CHECKING

from distmarker.errors import UserError
from distmarker.settings.trials import SampleSize, Trial
from distmarker.trials.designs.change import Change
from distmarker.trials.power import Plan

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.outcome import Outcome, Sample
    from distmarker.trials.measures import Measure


class Ancova(Change):
    """The effect is the mean decline over the SD that the covariates leave."""

    title = "change adjusted for baseline"
    figures = frozenset({"change", "sd", "correlation"})
    options = frozenset({"test", "adjust_marker"})

    def measure(self, outcome: "Outcome", sample: "Sample", marker: "np.ndarray | None") -> "Measure":
        from distmarker.trials import measures

        start, end = outcome.sign * sample.start[sample.kept], outcome.sign * sample.end[sample.kept]
        return measures.Change(end - start, [start] if marker is None else [start, marker])

    def plan(self, trial: Trial, markers: int = 0) -> Plan:
        return replace(Plan.of(trial), covariates=1 + markers)

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        if settings.correlation in (-1, 1):
            raise UserError("A correlation of 1 or -1 leaves no variance. Give one between them.")
        return self.figures
