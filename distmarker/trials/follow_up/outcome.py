"""One outcome on a population: who counts, and the follow-up of everyone who was screened."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from distmarker.errors import UserError
from distmarker.settings.analysis import Analysis
from distmarker.settings.designs import find_design
from distmarker.trials.checks import correlation
from distmarker.trials.follow_up.population import Criterion, Population, leave_out, nobody_left
from distmarker.trials.follow_up.timeline import SAME_TIME, Timeline, at
from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.measures.measure import Measure
from distmarker.trials.wording import duration, moment

_FEWEST_SUBJECTS = 5
_NEAR_COPY = 0.8
"""The correlation with the outcome's baseline past which one value of a measurement picks lucky scores."""


@dataclass(frozen=True)
class Values:
    """An outcome at every visit: NaN where it is missing and, for an event, 1 from then on and 0 before."""

    name: str
    values: np.ndarray
    worse: str = "up"
    worse_from: str = "given"
    parts: dict[str, float] = field(default_factory=dict)
    """For a composite, the weight of each column's z-score."""

    @property
    def sign(self) -> int:
        """What turns a change into a decline, and back."""
        return 1 if self.worse == "up" else -1


def follow(
    name: str, values: np.ndarray, timeline: Timeline, who: np.ndarray, analysis: Analysis
) -> FollowUp:
    """The follow-up of `who`, a mask of subjects who all have one of the `values` (per visit) at baseline."""
    timed = timeline.rule == "timed"
    rows = np.flatnonzero(who[timeline.subject] & ~np.isnan(values) & (timeline.months > SAME_TIME))
    rows = rows[np.lexsort([timeline.months[rows], timeline.subject[rows]])]
    start = np.zeros(who.sum()) if timed else values[timeline.baseline[who]]
    later = (np.cumsum(who) - 1)[timeline.subject[rows]], timeline.months[rows], values[rows]
    follow_up = FollowUp(name, start, *later, analysis.horizon, analysis.window or 0.0, timed)
    return follow_up.with_default_window() if analysis.window is None else follow_up


class Outcome:
    """An outcome that a design can measure. Arrays are per subject of the population, unless they say not."""

    def __init__(self, population: Population, read: Values, analysis: Analysis) -> None:
        self.read, self.name, self._analysis = read, read.name, analysis
        self._design, timeline = find_design(analysis.design), population.timeline
        self.start = at(read.values, timeline.baseline)
        self.reasons = population.reasons.copy()
        leave_out(self.reasons, np.isnan(self.start), f"with no {self.name} at baseline")
        at_start = population.candidates & ~np.isnan(self.start)
        if self._design.of_events:
            untimed = timeline.rule != "timed" or at(timeline.months, timeline.baseline) <= SAME_TIME
            leave_out(self.reasons, (self.start == 1) & untimed, "converted already at baseline")
            at_start &= ~((self.start == 1) & untimed)
        self.eligible = self.reasons == ""
        """Who could be enrolled, whether or not they came back."""
        if self.eligible.sum() < _FEWEST_SUBJECTS:
            raise nobody_left(f"for {self.name}", self.reasons)

        self.criteria = [c for c in population.criteria if c.is_bound or self._is_near_copy(c, at_start)]
        passes = np.array([at_start, *(c.passed for c in population.criteria)]).all(0)
        asked = np.array([at_start, *(c.passed for c in population.criteria if not c.is_bound)]).all(0)
        self.passing = float(passes.sum() / asked.sum())
        """The share of those screened who meet the entry criteria."""
        fixed = [c.passed for c in population.criteria if not any(c is own for own in self.criteria)]
        self.screened = self.eligible | (np.array([at_start, *fixed]).all(0) & ~passes)
        """The eligible, and those whom only the `criteria` keep out."""
        self.screened_follow_up = follow(
            self.name, read.sign * read.values, timeline, self.screened, analysis
        )
        self.follow_up = self.screened_follow_up.take(self.eligible[self.screened])
        """Of the eligible."""
        self._refuse_unreached()
        unused = np.zeros(len(self.reasons), bool)
        unused[self.eligible] = ~self.measure.used
        leave_out(
            self.reasons, unused, f"with no {self.name} between baseline and {moment(analysis.horizon)}"
        )
        self._refuse_unchanging()

    def _is_near_copy(self, criterion: Criterion, among: np.ndarray) -> bool:
        return abs(correlation(criterion.values[among], self.start[among])) > _NEAR_COPY

    @cached_property
    def measure(self) -> Measure:
        """The design's effect on the eligible."""
        return self._design.measure(self.follow_up, self._analysis, [])

    def _refuse_unreached(self) -> None:
        follow_up, months = self.follow_up, self.follow_up.months
        at_visit = self._design.at_one_visit
        seen = ~np.isnan(follow_up.grid.changes[:, -1]) if at_visit else follow_up.reached
        if seen.sum() < (_FEWEST_SUBJECTS if at_visit else 1):
            found = f"runs from month {months.min():.3g} to {months.max():.3g}" if len(months) else "is empty"
            who = f"only {seen.sum()} subjects have" if seen.any() else "nobody has"
            raise UserError(
                f"The horizon of {duration(follow_up.horizon)} is beyond the data, or between its visits: "
                f"{who} {self.name} within {follow_up.window:g} months of it, and follow-up {found}. "
                "Check --horizon, --time-unit and --window."
            )

    def _refuse_unchanging(self) -> None:
        if np.sum(self.reasons == "") < _FEWEST_SUBJECTS:
            raise nobody_left(f"for {self.name}", self.reasons)
        changes = self.measure.decline[~np.isnan(self.measure.decline)]
        if not changes.any():
            raise UserError(
                f"The change in {self.name} is zero for every subject, so there is no decline to slow. "
                "A column that repeats each subject's final state cannot be an outcome."
                + " A time and an event flag need one row per subject."
                * self._design.of_events
            )
        if not self._design.of_events and np.allclose(changes, changes[0], rtol=1e-9, atol=0):
            raise UserError(f"Every subject's {self.name} changes by the same amount, so it has no variance.")
