"""One outcome's values over time, and the schedule of visits that they follow."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from distmarker.trials.follow_up.timeline import SAME_TIME, at, least
from distmarker.trials.models.kaplan_meier import Events

_WIDEST_WINDOW, _WINDOW_PER_HORIZON = 6.0, 0.25
_MOST_VISITS, _FEWEST_ATTENDING = 13, 10


@dataclass(frozen=True)
class Grid:
    """Changes from baseline at the scheduled visits, of which the last is the horizon's."""

    months: np.ndarray
    """(J,)."""
    changes: np.ndarray
    """(n, J), NaN where a visit was missed."""
    times: np.ndarray
    """(n, J): when each visit really took place."""


@dataclass(frozen=True)
class FollowUp:
    """One outcome on n subjects, who all have it at baseline. Higher is worse."""

    name: str
    start: np.ndarray
    """(n,): the value at baseline."""
    subject: np.ndarray
    """Per later visit, in order of subject and then time, as are `months` and `values`."""
    months: np.ndarray
    values: np.ndarray
    horizon: float
    window: float
    """Months that the horizon's visit may lie from it."""
    timed: bool = False
    """Whether each subject's one row is the time of an event or of censoring, rather than a visit."""

    def __len__(self) -> int:
        return len(self.start)

    def take(self, kept: np.ndarray) -> Self:
        """The subjects where `kept` (n,) is true."""
        rows, number = kept[self.subject], np.cumsum(kept) - 1
        later = {"subject": number[self.subject[rows]], "months": self.months[rows]}
        return replace(self, start=self.start[kept], values=self.values[rows], **later)

    def pick(self, eligible: np.ndarray, *keys: np.ndarray) -> np.ndarray:
        """Per subject, the `eligible` visit with the least `keys`; -1 if it has none."""
        return least(self.subject, len(self), eligible, *keys)

    @cached_property
    def last_visit(self) -> np.ndarray:
        """Per subject; -1 if it was seen at baseline alone."""
        return self.pick(self.months > 0, -self.months)

    @property
    def last_month(self) -> np.ndarray:
        """When each subject was last seen."""
        return at(self.months, self.last_visit, 0.0)

    @property
    def rank(self) -> np.ndarray:
        """Per visit, how many of the subject's follow-up visits came before it."""
        return np.arange(len(self.subject)) - np.searchsorted(self.subject, self.subject)

    def schedule(self, until: float) -> np.ndarray:
        """The months of the visits that the study aimed at: the median times of those who missed none."""
        within = self.months <= until + SAME_TIME
        attended = np.bincount(self.subject[within], minlength=len(self))
        stayed = attended[self.last_month >= self.horizon - self.window - SAME_TIME]
        if len(stayed) < _FEWEST_ATTENDING or not (visits := int(np.quantile(stayed, 0.9, method="lower"))):
            return np.empty(0)
        times = np.median(self.months[within & (attended == visits)[self.subject]].reshape(-1, visits), 0)
        return times[:: -math.ceil(visits / _MOST_VISITS)][::-1]

    def with_default_window(self) -> Self:
        """A quarter of the horizon, at most 6 months, and at most halfway to the next scheduled visit."""
        window = min(_WIDEST_WINDOW, _WINDOW_PER_HORIZON * self.horizon)
        scheduled = replace(self, window=window).schedule(self.horizon + 2 * window)
        if len(scheduled) > 1:
            window = min(window, float(np.sort(np.abs(scheduled - self.horizon))[:2].mean()))
        return replace(self, window=float(f"{window:.3g}"))

    @cached_property
    def grid(self) -> Grid:
        """Each visit counts as the scheduled one nearest to it. Ties go to the earlier."""
        distance = np.round(np.abs(self.months - self.horizon), 6)
        rows = [self.pick(distance <= self.window + SAME_TIME, distance, self.months)]
        opens = self.horizon - self.window - SAME_TIME
        earlier = self.schedule(self.horizon + self.window)
        earlier = earlier[earlier < opens]
        if len(earlier):
            apart = np.abs(self.months[:, None] - earlier)
            nearest, before = apart.argmin(1), self.months < opens
            rows[:0] = [self.pick(before & (nearest == j), apart[:, j]) for j in range(len(earlier))]
        taken = np.column_stack(rows)
        changes = at(self.values, taken) - self.start[:, None]
        return Grid(np.append(earlier, self.horizon), changes, at(self.months, taken))

    @property
    def reached(self) -> np.ndarray:
        """Who was still in follow-up at the horizon, even if they missed its visit."""
        return self.last_month >= self.horizon - self.window - SAME_TIME

    @cached_property
    def events(self) -> Events:
        """For an outcome that is 1 from an event on, when that was. The first visit to show it counts."""
        first_seen = at(self.months, self.pick(self.values == 1, self.months))
        if self.timed:
            return Events(self.last_month, first_seen, exact=True)
        before = ~(self.months >= first_seen[self.subject])
        return Events(at(self.months, self.pick(before, -self.months), 0.0), first_seen, exact=False)
