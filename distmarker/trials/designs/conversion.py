"""A test of the proportions who convert by the horizon."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from distmarker.settings.trials import Analysis, SampleSize, Trial
from distmarker.trials.design import Design
from distmarker.trials.power import Plan

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.outcome import Outcome, Sample
    from distmarker.trials.measures import Measure


class Conversion(Design):
    """The effect is the square root of the risk by the horizon."""

    title = "the proportion that converts"
    quantity = "Rate"
    figures = frozenset({"rate"})
    options = frozenset({"event"})
    of_events = True
    at_one_visit = False

    def sample(self, outcome: "Outcome", nearest: "Sample", window: float) -> "Sample":
        import numpy as np

        from distmarker.trials.follow_up.population import leave_out
        from distmarker.trials.follow_up.timeline import at

        horizon, months, values = outcome.analysis.horizon, outcome.timeline.months, outcome.values
        leave_out(nearest.reasons, nearest.start == 1, "converted already at baseline")
        until = np.where(nearest.reached, nearest.months, horizon)
        used = outcome.later & (months <= until[outcome.timeline.subject])
        # The first visit that shows conversion, or else the last one; the horizon's visit ends the trial.
        rows = outcome.pick(used, -values, np.where(values == 1, months, -months))
        times = np.minimum(np.where(at(months, rows) == nearest.months, horizon, at(months, rows)), horizon)
        leave_out(nearest.reasons, rows < 0, f"with no {outcome.name} between baseline and month {horizon:g}")
        return replace(nearest, end=at(values, rows), months=times)

    def measure(self, outcome: "Outcome", sample: "Sample", marker: "np.ndarray | None") -> "Measure":
        from distmarker.trials import measures

        kept = sample.kept
        return measures.Conversion(sample.months[kept], sample.end[kept] == 1, outcome.analysis.horizon)

    def effect(self, settings: SampleSize) -> float:
        assert settings.rate
        return math.sqrt(settings.rate)

    def plan(self, trial: Trial, markers: int = 0) -> Plan:
        return replace(Plan.of(trial), proportions=True)

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        events = " and ".join(analysis.event) or outcomes
        return f"The outcome was conversion ({events}) by month {analysis.horizon:g}."
