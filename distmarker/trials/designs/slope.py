"""A test of the mean slope, from a mixed model with random intercepts and slopes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from distmarker.errors import UserError
from distmarker.settings.trials import Analysis, SampleSize, Trial, schedule
from distmarker.trials.design import Design
from distmarker.trials.power import Plan

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.outcome import Outcome, Sample
    from distmarker.trials.measures import Measure


class Slope(Design):
    """The effect is the mean slope over the SD of one subject's slope in the trial, after Edland."""

    title = "slopes from a mixed model"
    quantity = "Slope per year"
    figures = frozenset({"slope", "slope_variance", "residual_variance", "horizon"})
    options = frozenset({"visit_every"})
    at_one_visit = False
    uses_every_visit = True

    def sample(self, outcome: "Outcome", nearest: "Sample", window: float) -> "Sample":

        from distmarker.trials.follow_up.timeline import SAME_TIME, at

        horizon, months = outcome.analysis.horizon, outcome.timeline.months
        rows = outcome.pick(outcome.later, -months)
        times = at(months, rows)
        reached = times >= horizon - window - SAME_TIME
        return replace(nearest, end=at(outcome.values, rows), months=times, reached=reached)

    def refuse_too_few(self, outcome: "Outcome") -> None:
        if (outcome.lines(outcome.sample).gram[:, 0, 0] > 2).sum() < 5:
            raise UserError(
                f"Slopes need subjects with {outcome.name} at three or more visits, to tell real "
                "differences in slope from noise, and too few have that. Use --design change."
            )

    def measure(self, outcome: "Outcome", sample: "Sample", marker: "np.ndarray | None") -> "Measure":
        from distmarker.trials import measures

        analysis = outcome.analysis
        return measures.Slope(outcome.lines(sample), schedule(analysis.horizon, analysis.visit_every))

    def effect(self, settings: SampleSize) -> float:
        from distmarker.trials.models.edland import Components, even_dropout, slope_variance

        assert settings.slope and settings.horizon and settings.residual_variance
        intercepts, slopes = settings.intercept_variance or 0.0, settings.slope_variance or 0.0
        covariance = (settings.correlation or 0.0) * math.sqrt(intercepts * slopes)
        components = Components(intercepts, covariance, slopes, settings.residual_variance)
        years = schedule(settings.horizon, settings.visit_every)
        last_visit = settings.last_visit or even_dropout(settings.dropout, years)
        return abs(settings.slope) / math.sqrt(slope_variance(components, years, last_visit))

    def plan(self, trial: Trial, markers: int = 0) -> Plan:
        return replace(Plan.of(trial), completing=1.0)

    def inflation(self, row: dict[str, Any], analysis: Analysis, trial: Trial) -> float:
        from distmarker.trials.models.edland import Components, even_dropout, slope_variance

        if not trial.dropout or math.isnan(row["effect"]):
            return 1.0
        components = Components(*(row[name] for name in Components._fields))
        years = schedule(analysis.horizon, analysis.visit_every)
        lost = even_dropout(trial.dropout, years)
        return slope_variance(components, years, lost) / slope_variance(components, years)

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        with_loss = {"intercept_variance", "correlation"}
        if settings.dropout or settings.last_visit:
            return self.figures | with_loss | ({"last_visit"} if settings.last_visit else set())
        return self.figures | {name for name in with_loss if getattr(settings, name) is not None}

    def cautions(self, outcome: str, months: float, analysis: Analysis) -> Iterator[str]:
        if months > 2 * analysis.horizon:
            yield (
                f"The slopes of {outcome} come from {months:.0f} months of follow-up on average. If decline "
                f"speeds up with time, a trial of {analysis.horizon:g} months will see less of it."
            )

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"Slopes of {outcomes} came from a mixed model of all visits, for a trial with a visit every "
            f"{analysis.visit_every:g} months up to month {analysis.horizon:g} (Ard and Edland 2011)."
        )
