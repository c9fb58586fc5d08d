"""What a trial's design must say for `sample-size`, `enrich` and the report to work with it.

A design reduces the untreated course to one *effect*, from which its `test` gives the size of a trial
that loses nobody. Loss then enlarges that size by its `inflation`. A design's file imports NumPy only
inside the methods that need it, so that settings are checked, and plain sizes found, without it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial
from distmarker.trials.power import MeansTest, Test

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure

Row = dict[str, Any]
"""One group's untreated course: its `effect`, the trial's `horizon`, and the columns of the measure."""


class Design(ABC):
    """One way to analyse a trial."""

    title: str
    """The analysis, in a few words."""
    quantity: str = "Change"
    """The heading of a column of mean declines."""
    figures: frozenset[str]
    """The settings of `sample-size` that describe the untreated course."""
    options: frozenset[str] = frozenset()
    """Which it takes of the settings that only some designs have."""
    of_events: bool = False
    """Whether the outcome is an event, rather than an amount."""
    counts_loss: bool = False
    """Whether sizes allow for the loss that the cohort had, unless another is given."""
    at_one_visit: bool = True
    """Whether the outcome is read at the horizon's visit, so that the window matters."""
    slowed: str = "that decline"
    """What the slowing is a share of."""
    missing_data: str = "Only those who complete are analysed, as if leaving were unrelated to decline"
    """What the planned analysis assumes."""

    @abstractmethod
    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        """The effect in a cohort. `markers`, each (n,), are what `--adjust-marker` adds."""

    @abstractmethod
    def course(self, settings: SampleSize) -> Row:
        """The untreated course from summary figures."""

    @abstractmethod
    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        """The share of simulated trials, with `size` controls, that the design's own test finds positive."""

    @abstractmethod
    def describe(self, analysis: Analysis, outcomes: str) -> str:
        """How the cohort's `outcomes` were measured, as sentences."""

    @abstractmethod
    def estimand(self, analysis: Analysis, outcome: str) -> str:
        """What the trial estimates, as a phrase."""

    def test(self, trial: Trial, markers: int = 0) -> Test:
        """The trial's test, if it adjusts for so many `markers`."""
        return MeansTest.of(trial)

    def inflation(self, course: Row, trial: Trial, dropout: float | None) -> float:
        """How many times larger the trial is if it loses `dropout` by the horizon; None for its own loss."""
        completing = 1 - (course["lost"] if dropout is None else dropout)
        return 1 / completing if completing > 0 else float("inf")

    def details(self, course: Row, trial: Trial, size: float) -> Row:
        """Further columns that go with a size."""
        return {}

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        """Refuse summary figures that cannot be, and name those that these settings need."""
        return self.figures

    def cautions(self, outcome: str, months: float, analysis: Analysis) -> Iterator[str]:
        """Notes on an outcome whose measured decline spans `months` on average."""
        if self.at_one_visit and abs(months / analysis.horizon - 1) > 0.1:
            yield (
                f"The change in {outcome} spans {months:.1f} months on average, not {analysis.horizon:.3g}, "
                "and the sizes are for a trial of that length."
            )

    def as_planned(self, course: Row, trial: Trial) -> tuple[Row, float | None]:
        """The course and the `dropout` that the trial's size is for. None is the course's own loss."""
        if retention := trial.given_retention:
            if len(retention) != len(course["visits"]):
                raise UserError(
                    f"--retention needs {len(course['visits'])} shares, for the visits at months "
                    f"{', '.join(f'{month:.3g}' for month in course['visits'])}; found {len(retention)}."
                )
            return course | {"retention": retention, "lost": 1 - retention[-1]}, None
        own = self.counts_loss and trial.dropout is None and "lost" in course
        return course, None if own else trial.dropout or 0.0

    def planned_inflation(self, course: Row, trial: Trial) -> float:
        """The inflation that the trial's size allows for."""
        course, dropout = self.as_planned(course, trial)
        return self.inflation(course, trial, dropout)


def last_visit_shares(course: Row, dropout: float | None) -> list[float]:
    """The share last seen at baseline and at each of the course's `visits`, at a steady or its own loss."""
    visits = course["visits"]
    steady = [1 - (dropout or 0) * month / visits[-1] for month in visits]
    retention = course["retention"] if dropout is None else steady
    return [before - after for before, after in zip([1, *retention], [*retention, 0], strict=True)]
