"""A test of the change from baseline at the horizon."""

from typing import TYPE_CHECKING

from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial
from distmarker.trials.design import Design, Row
from distmarker.trials.power import MeansTest, Test, TTest
from distmarker.trials.wording import moment

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure


class Change(Design):
    """The effect is the mean decline over the SD of the change."""

    title = "change from baseline"
    figures = frozenset({"change", "sd"})
    options = frozenset({"test", "variance"})

    def covariates(self, markers: int) -> int:
        """How many the test adjusts for."""
        return 0

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures import change

        return change.PaperChange(follow_up) if analysis.variance == "paper" else change.Change(follow_up)

    def course(self, settings: SampleSize) -> Row:
        assert settings.change and settings.sd
        return {"effect": abs(settings.change) / settings.sd}

    def test(self, trial: Trial, markers: int = 0) -> Test:
        normal = MeansTest.of(trial)
        return TTest(**vars(normal), covariates=self.covariates(markers)) if trial.test == "t" else normal

    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        from distmarker.trials.simulation.repeated import Model, simulated_power

        completing = 1 / self.planned_inflation(course, trial)
        model = Model.unstructured([[1.0]], [1 - completing, completing])
        return simulated_power(model, trial.slowing * course["effect"], trial, size, random)

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        paper = " Its variance was the mean of those at the start and at the end."
        return (
            f"Change in {outcomes} at {moment(analysis.horizon)} was estimated from all visits up to then, "
            "by a repeated-measures model where some subjects had left."
            + paper
            * (analysis.variance == "paper")
        )

    def estimand(self, analysis: Analysis, outcome: str) -> str:
        return (
            f"the difference between arms in mean change in {outcome} from baseline to "
            f"{moment(analysis.horizon)}, had everyone stayed in the trial"
        )
