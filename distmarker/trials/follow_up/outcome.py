"""Takes one outcome from the visits, in the way that the design needs it."""

from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Analysis
from distmarker.trials.follow_up.population import Population, leave_out, nobody_left
from distmarker.trials.follow_up.timeline import SAME_TIME, at, least
from distmarker.trials.measures import Measure
from distmarker.trials.models.mixed import Lines

_FEWEST_SUBJECTS = 5


@dataclass(frozen=True)
class Sample:
    """One outcome under one window. Arrays are per subject of the population."""

    reasons: np.ndarray
    start: np.ndarray
    """The outcome at baseline."""
    end: np.ndarray
    """The outcome at the last visit used."""
    months: np.ndarray
    """The time of that visit."""
    reached: np.ndarray
    """Who was seen near the horizon."""

    @property
    def kept(self) -> np.ndarray:
        """Who is analysed."""
        return self.reasons == ""


class Outcome:
    """An outcome's values at every visit; for conversion, 1 where converted and 0 where not."""

    def __init__(self, population: Population, name: str, values: np.ndarray, analysis: Analysis) -> None:
        self.name, self.values, self.analysis, self.timeline = name, values, analysis, population.timeline
        self._population, self._design = population, find_design(analysis.design)
        self.later = ~np.isnan(values) & (self.timeline.months > SAME_TIME)
        self.worse, self.worse_from = "up", "given"
        self.sample = self.within(analysis.window)
        self._refuse_unusable()

    def pick(self, eligible: np.ndarray, *keys: np.ndarray) -> np.ndarray:
        return least(self.timeline.subject, len(self.timeline.baseline), eligible, *keys)

    @property
    def last_seen(self) -> np.ndarray:
        """Per subject, the value at its last visit of all."""
        return at(self.values, self.pick(self.later, -self.timeline.months))

    def within(self, window: float) -> Sample:
        """The sample when the last visit may lie `window` months from the horizon. Ties go to the earlier."""
        horizon, months = self.analysis.horizon, self.timeline.months
        start, reasons = at(self.values, self.timeline.baseline), self._population.reasons.copy()
        distance = np.round(np.abs(months - horizon), 6)
        rows = self.pick(self.later & (distance <= window + SAME_TIME), distance, months)
        reached, times = rows >= 0, at(months, rows)
        leave_out(reasons, np.isnan(start), f"with no {self.name} at baseline")
        return self._design.sample(
            self, Sample(reasons, start, at(self.values, rows), times, reached), window
        )

    def _refuse_unusable(self) -> None:
        sample, analysis = self.sample, self.analysis
        eligible = self._population.reasons == ""
        if not sample.reached[eligible].any():
            seen = self.timeline.months[self.later & eligible[self.timeline.subject]]
            found = f"runs from month {seen.min():.3g} to {seen.max():.3g}" if len(seen) else "is empty"
            raise UserError(
                f"The horizon of {analysis.horizon:g} months is beyond the data: nobody has {self.name} "
                f"within {analysis.window:g} months of it, and follow-up {found}. "
                "Check --horizon, --time-unit and --window."
            )
        if sample.kept.sum() < _FEWEST_SUBJECTS:
            raise nobody_left(f"for {self.name}", sample.reasons)
        self._design.refuse_too_few(self)
        changes = (sample.end - sample.start)[sample.kept]
        if not np.nan_to_num(changes).any():
            raise UserError(
                f"The change in {self.name} is zero for every subject, so there is no decline to slow. "
                "A column that repeats each subject's final state cannot be an outcome."
            )
        if not self._design.of_events and np.allclose(changes, changes[0], rtol=1e-9, atol=0):
            raise UserError(f"Every subject's {self.name} changes by the same amount, so it has no variance.")

    def lines(self, sample: Sample) -> Lines:
        """The sums of every visit of those kept."""
        subject = self.timeline.subject
        used = self.later.copy()
        used[self.timeline.baseline[sample.kept]] = True
        used &= sample.kept[subject]
        number = np.cumsum(sample.kept) - 1
        return Lines.of(number[subject[used]], self.timeline.months[used] / 12, self.sign * self.values[used])

    @property
    def sign(self) -> int:
        """What turns a change into a decline, and back."""
        return 1 if self.worse == "up" else -1

    def measure(self, sample: Sample, marker: np.ndarray | None = None) -> Measure:
        """The design's effect on the subjects kept, adjusted for `marker` (one per subject kept) if given."""
        return self._design.measure(self, sample, marker)
