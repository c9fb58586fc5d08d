"""Takes one outcome from the visits, in the way that the design needs it."""

from dataclasses import dataclass

import numpy as np

from distmarker.errors import UserError
from distmarker.inputs.conditions import meeting
from distmarker.inputs.scales import find_scale
from distmarker.inputs.wild_values import refuse_wild
from distmarker.settings.conditions import conditions
from distmarker.settings.trials import Analysis, pairs, schedule
from distmarker.trials.direction import sample_direction
from distmarker.trials.measures import Change, Conversion, Measure, PaperChange, Slope
from distmarker.trials.mixed import Lines
from distmarker.workflows.enrich.population import Population, leave_out, nobody_left
from distmarker.workflows.enrich.selection import refuse_middle_stage
from distmarker.workflows.enrich.timeline import SAME_TIME, at, least

_FEWEST_SUBJECTS = 5


def given(entries: list[str], name: str) -> list[str]:
    """The values that NAME=VALUE `entries` give to a column."""
    return [value for column, value in pairs(entries) if column.casefold() == name.casefold()]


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

    def __init__(self, population: Population, column: str, analysis: Analysis) -> None:
        self.name = population.visits.find(column)
        self._population, self._analysis, self._timeline = population, analysis, population.timeline
        self._values = self._read()
        self._later = ~np.isnan(self._values) & (self._timeline.months > SAME_TIME)
        self.sample = self.within(analysis.window)
        self._refuse_unusable()
        self._refuse_wild()
        self.worse, self.worse_from = self._direction(column)

    def _read(self) -> np.ndarray:
        visits = self._population.visits
        if events := [e for e in conditions(self._analysis.event) if visits.find(e.column) == self.name]:
            converted = meeting(visits, events, self._population.codes)
            absent = visits.labels(self.name) == ""
            if visits.is_numeric(self.name):
                stages = visits.numbers(self.name, self._population.codes)
                absent = np.isnan(stages)
                refuse_middle_stage(self.name, stages[~absent], converted[~absent])
            return np.where(absent, np.nan, converted)
        conversion = self._analysis.design == "conversion"
        if not conversion or visits.is_numeric(self.name):
            values = visits.numbers(self.name, self._population.codes)
            if not conversion or np.isin(values[~np.isnan(values)], (0, 1)).all():
                return values
        raise UserError(
            f"{self.name} holds more than 0 and 1. Say what counts as converted: --event {self.name}=VALUE."
        )

    def _least(self, eligible: np.ndarray, *keys: np.ndarray) -> np.ndarray:
        return least(self._timeline.subject, len(self._timeline.baseline), eligible, *keys)

    @property
    def last_seen(self) -> np.ndarray:
        """Per subject, the value at its last visit of all."""
        return at(self._values, self._least(self._later, -self._timeline.months))

    def within(self, window: float) -> Sample:
        """The sample when the last visit may lie `window` months from the horizon. Ties go to the earlier."""
        design, horizon, months = self._analysis.design, self._analysis.horizon, self._timeline.months
        start, reasons = at(self._values, self._timeline.baseline), self._population.reasons.copy()
        distance = np.round(np.abs(months - horizon), 6)
        rows = self._least(self._later & (distance <= window + SAME_TIME), distance, months)
        reached, times = rows >= 0, at(months, rows)
        leave_out(reasons, np.isnan(start), f"with no {self.name} at baseline")
        if design == "slope":
            rows = self._least(self._later, -months)
            times = at(months, rows)
            reached = times >= horizon - window - SAME_TIME
        elif design == "conversion":
            leave_out(reasons, start == 1, "converted already at baseline")
            used = self._later & (months <= np.where(reached, times, horizon)[self._timeline.subject])
            # The first visit that shows conversion, or else the last one; the horizon's visit ends the trial.
            ending = self._least(used, -self._values, np.where(self._values == 1, months, -months))
            times, rows = np.where(reached & (ending == rows), horizon, at(months, ending)), ending
            times = np.minimum(times, horizon)
            leave_out(reasons, rows < 0, f"with no {self.name} between baseline and month {horizon:g}")
        else:
            leave_out(reasons, rows < 0, f"with no {self.name} within {window:g} months of month {horizon:g}")
        return Sample(reasons, start, at(self._values, rows), times, reached)

    def _refuse_unusable(self) -> None:
        sample, analysis = self.sample, self._analysis
        eligible = self._population.reasons == ""
        if not sample.reached[eligible].any():
            seen = self._timeline.months[self._later & eligible[self._timeline.subject]]
            found = f"runs from month {seen.min():.3g} to {seen.max():.3g}" if len(seen) else "is empty"
            raise UserError(
                f"The horizon of {analysis.horizon:g} months is beyond the data: nobody has {self.name} "
                f"within {analysis.window:g} months of it, and follow-up {found}. "
                "Check --horizon, --time-unit and --window."
            )
        if sample.kept.sum() < _FEWEST_SUBJECTS:
            raise nobody_left(f"for {self.name}", sample.reasons)
        if analysis.design == "slope":
            lines = self._lines(sample, 1)
            if np.sum(lines.gram[:, 0, 0] > 2) < _FEWEST_SUBJECTS:
                raise UserError(
                    f"Slopes need subjects with {self.name} at three or more visits, to tell real "
                    "differences in slope from noise, and too few have that. Use --design change."
                )
        changes = (sample.end - sample.start)[sample.kept]
        if not np.nan_to_num(changes).any():
            raise UserError(
                f"The change in {self.name} is zero for every subject, so there is no decline to slow. "
                "A column that repeats each subject's final state cannot be an outcome."
            )
        if analysis.design != "conversion" and np.allclose(changes, changes[0], rtol=1e-9, atol=0):
            raise UserError(f"Every subject's {self.name} changes by the same amount, so it has no variance.")

    def _lines(self, sample: Sample, sign: int) -> Lines:
        subject = self._timeline.subject
        used = self._later.copy()
        used[self._timeline.baseline[sample.kept]] = True
        used &= sample.kept[subject]
        number = np.cumsum(sample.kept) - 1
        return Lines.of(number[subject[used]], self._timeline.months[used] / 12, sign * self._values[used])

    def _refuse_wild(self) -> None:
        population, timeline, analysis = self._population, self._timeline, self._analysis
        last = np.inf if analysis.design == "slope" else analysis.horizon + analysis.window + SAME_TIME
        used = self.sample.kept[timeline.subject] & (timeline.months >= 0) & (timeline.months <= last)
        values = np.where(used, self._values, np.nan)
        refuse_wild(
            population.visits, self.name, values, population.codes, timeline.baseline[timeline.subject]
        )

    def _direction(self, column: str) -> tuple[str, str]:
        """Which way is worse, and what says so."""
        if worse := ["up"] if self._analysis.design == "conversion" else given(self._analysis.worse, column):
            return worse[0].lower(), "given"
        if scale := find_scale(self.name):
            return scale.worse, "scale"
        kept, visits = self.sample.kept, self._population.visits
        first = visits.take(self._timeline.baseline[kept])
        baseline = {name: first.labels(name) for name in visits.columns if name != self.name}
        baseline |= {name: values[kept] for name, values in self._population.markers.items()}
        return sample_direction(
            self.name, self._measure(self.sample, 1, None).decline, baseline
        ), "whole sample"

    @property
    def sign(self) -> int:
        """What turns a change into a decline, and back."""
        return 1 if self.worse == "up" else -1

    def measure(self, sample: Sample, marker: np.ndarray | None = None) -> Measure:
        """The design's effect on the subjects kept, adjusted for `marker` (one per subject kept) if given."""
        return self._measure(sample, self.sign, marker)

    def _measure(self, sample: Sample, sign: int, marker: np.ndarray | None) -> Measure:
        analysis, kept = self._analysis, sample.kept
        start, end = sign * sample.start[kept], sign * sample.end[kept]
        if analysis.design == "slope":
            return Slope(self._lines(sample, sign), schedule(analysis.horizon, analysis.visit_every))
        if analysis.design == "conversion":
            return Conversion(sample.months[kept], end == 1, analysis.horizon)
        if analysis.design == "ancova":
            return Change(end - start, [start] if marker is None else [start, marker])
        return PaperChange(start, end) if analysis.variance == "paper" else Change(end - start)
