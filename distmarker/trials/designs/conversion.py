"""A test of the proportions who convert by the horizon."""

import math
from typing import TYPE_CHECKING

from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial
from distmarker.trials.design import Design, Row
from distmarker.trials.power import ProportionsTest, Test
from distmarker.trials.wording import moment

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure


class Conversion(Design):
    """The effect is the square root of the risk by the horizon."""

    title = "the proportion that converts"
    quantity = "Rate"
    figures = frozenset({"rate"})
    options = frozenset({"event"})
    slowed = "that risk"
    of_events = True
    at_one_visit = False

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures.risk import Risk

        return Risk(follow_up)

    def course(self, settings: SampleSize) -> Row:
        assert settings.rate
        return {"effect": math.sqrt(settings.rate)}

    def test(self, trial: Trial, markers: int = 0) -> Test:
        return ProportionsTest.of(trial)

    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        from distmarker.trials.simulation.events import proportions_power

        completing = 1 / self.planned_inflation(course, trial)
        return proportions_power(min(course["effect"] ** 2, 1), completing, trial, size, random)

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"The risk of the event ({' or '.join(analysis.event) or outcomes}) by "
            f"{moment(analysis.horizon)} was Kaplan–Meier's. An event first seen at a visit was spread over "
            "the time since the visit before."
        )

    def estimand(self, analysis: Analysis, outcome: str) -> str:
        return f"the difference between arms in the risk of {outcome} by {moment(analysis.horizon)}"
