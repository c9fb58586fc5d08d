"""A log-rank test of the time to an event, in a trial that ends a horizon after its last subject joins."""

import math
from typing import TYPE_CHECKING

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial
from distmarker.trials.design import Row
from distmarker.trials.designs.conversion import Conversion
from distmarker.trials.power import LogRankTest, Test
from distmarker.trials.wording import duration

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure


class Survival(Conversion):
    """The effect is the square root of the risk by the horizon. Accrual adds events, and loss hides them."""

    title = "a log-rank test of the time to the event"
    quantity = "Risk"
    figures = frozenset({"rate", "horizon"})
    options = frozenset({"event", "accrual"})
    slowed = "the hazard"
    counts_loss = True
    missing_data = "Those who leave are censored, as if leaving said nothing of their risk"

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures.risk import Risk

        return Risk(follow_up, over_time=True)

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        if settings.rate == 1:
            raise UserError(
                "With a --rate of 1 the hazard is infinite. Give the rate by an earlier --horizon."
            )
        return self.figures

    def course(self, settings: SampleSize) -> Row:
        curve = {"horizon": settings.horizon, "visits": [settings.horizon], "risks": [settings.rate]}
        return super().course(settings) | curve

    def test(self, trial: Trial, markers: int = 0) -> Test:
        return LogRankTest.of(trial)

    def inflation(self, course: Row, trial: Trial, dropout: float | None) -> float:
        from distmarker.trials.models.exposure import Exposure

        if not course["effect"] > 0:
            return 1.0
        test = LogRankTest.of(trial)
        exposure = Exposure.of(course, trial.accrual, dropout)
        seen = exposure.share_with_event(1) + trial.allocation * exposure.share_with_event(test.hazard_ratio)
        return test.events_per_control(course["effect"]) / seen if seen > 0 else math.inf

    def details(self, course: Row, trial: Trial, size: float) -> Row:
        per_control = LogRankTest.of(trial).events_per_control(course["effect"])
        return {"events": size * per_control / self.planned_inflation(course, trial)}

    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        from distmarker.trials.models.exposure import Exposure
        from distmarker.trials.simulation.events import log_rank_power

        exposure = Exposure.of(course, trial.accrual, self.as_planned(course, trial)[1])
        return log_rank_power(exposure, trial, size, random)

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"{super().describe(analysis, outcomes)} The events needed are by Schoenfeld 1983, with the "
            "slowing as the fall in hazard."
        )

    def estimand(self, analysis: Analysis, outcome: str) -> str:
        return (
            f"the hazard ratio of {outcome}, with everyone followed for at least {duration(analysis.horizon)}"
        )
