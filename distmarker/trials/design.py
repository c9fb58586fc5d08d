"""What a trial's design must say for `sample-size`, `enrich` and the report to work with it.

A design's file imports NumPy only inside the methods that need it, so that settings are checked, and
plain sizes found, without it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from distmarker.settings.trials import Analysis, SampleSize, Trial
from distmarker.trials.power import Plan

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.outcome import Outcome, Sample
    from distmarker.trials.measures import Measure


class Design(ABC):
    """One way to analyse a trial."""

    title: str
    quantity: str = "Change"
    figures: frozenset[str]
    """The settings of `sample-size` that describe the untreated course."""
    options: frozenset[str] = frozenset()
    """Which it takes of the settings that only some designs have."""
    of_events: bool = False
    at_one_visit: bool = True
    uses_every_visit: bool = False

    @abstractmethod
    def sample(self, outcome: "Outcome", nearest: "Sample", window: float) -> "Sample":
        """Who counts, from each subject's visit `nearest` the horizon."""

    @abstractmethod
    def measure(self, outcome: "Outcome", sample: "Sample", marker: "np.ndarray | None") -> "Measure":
        """The effect in a cohort."""

    @abstractmethod
    def effect(self, settings: SampleSize) -> float:
        """The effect from summary figures."""

    @abstractmethod
    def describe(self, analysis: Analysis, outcomes: str) -> str:
        """How the cohort's `outcomes` were measured, as sentences."""

    def plan(self, trial: Trial, markers: int = 0) -> Plan:
        """The trial's test, if it adjusts for so many `markers`."""
        return Plan.of(trial)

    def inflation(self, row: dict[str, Any], analysis: Analysis, trial: Trial) -> float:
        """How much dropout enlarges the trial beyond its `plan`."""
        return 1.0

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        """Refuse summary figures that cannot be, and name those that these settings need."""
        return self.figures

    def refuse_too_few(self, outcome: "Outcome") -> None:
        """Refuse follow-up that the design cannot use."""
        return

    def cautions(self, outcome: str, months: float, analysis: Analysis) -> Iterator[str]:
        """Notes on an outcome whose measured decline spans `months` on average."""
        if self.at_one_visit and abs(months / analysis.horizon - 1) > 0.1:
            yield (
                f"The change in {outcome} spans {months:.1f} months on average, not {analysis.horizon:g}, "
                "and the sizes are for a trial of that length."
            )
