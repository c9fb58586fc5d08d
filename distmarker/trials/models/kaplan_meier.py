"""Kaplan-Meier for events whose time is known, or known only to lie between two visits.

Such an event is spread evenly over its interval. The curve is built without regard to any horizon, so
the risk can only rise as the horizon grows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MOST_STEPS = 60
"""Irregular visit times are grouped into this many steps, each with about as many visits."""
_FEWEST_WATCHED, _SMALLEST_SHARE_WATCHED = 10, 0.1


@dataclass(frozen=True)
class Events:
    """Per subject, in months."""

    last_free: np.ndarray
    """When last known to be free of the event."""
    first_seen: np.ndarray
    """When the event was first seen; NaN if it never was."""
    exact: bool
    """Whether that is when it happened, rather than a visit."""

    @property
    def happened(self) -> np.ndarray:
        """Who had the event."""
        return ~np.isnan(self.first_seen)

    @property
    def end(self) -> np.ndarray:
        """When each subject's follow-up ended."""
        return np.fmax(self.last_free, self.first_seen)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the subjects."""
        return type(self)(self.last_free[rows], self.first_seen[rows], self.exact)


def _pieces(events: Events, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each subject as pieces whose weights sum to 1: their subjects, last steps at risk, and weights.

    Step s ends at knot s. A subject who is lost within a step is at risk for that share of it.
    """
    if events.exact:
        return np.arange(len(events.end)), np.searchsorted(knots, events.end), np.ones(len(events.end))
    free, seen = events.last_free[:, None], events.first_seen[:, None]
    happened_by = np.clip((knots - free) / (seen - free), 0, 1)
    lost_by = 1 - np.clip((free - knots) / np.diff(knots, append=np.inf), 0, 1)
    weights = np.diff(np.where(events.happened[:, None], happened_by, lost_by), prepend=0)
    subject, step = np.nonzero(weights)
    return subject, step, weights[subject, step]


class Survival:
    """The curve of one group of subjects, and their influence on it."""

    def __init__(self, events: Events, knots: np.ndarray) -> None:
        self._events, self._knots = events, knots
        self._subject, self._step, self._weight = _pieces(events, knots)
        self._happens = self._weight * events.happened[self._subject]
        leaving = np.bincount(self._step, self._weight, len(knots))
        self._at_risk = np.maximum(np.cumsum(leaving[::-1])[::-1], 1e-9)
        self._hazard = np.bincount(self._step, self._happens, len(knots)) / self._at_risk
        self._counts = np.ones(len(knots), bool) if events.exact else self._well_watched()

    def _well_watched(self) -> np.ndarray:
        """The very last visits are a few people's, and one event among them would count as everyone's."""
        events, starts = self._events, np.append(-1, self._knots[:-1])
        watched = (events.end[:, None] > starts).sum(0)
        lost = (events.end[~events.happened, None] <= starts).sum(0)
        return watched >= np.minimum(_FEWEST_WATCHED, _SMALLEST_SHARE_WATCHED * (watched + lost))

    def _elapsed(self, month: float) -> np.ndarray:
        """How much of each step has passed by `month`."""
        if self._events.exact:
            return 1.0 * (self._knots <= month + 1e-6)
        widths = np.diff(self._knots, prepend=-1)
        return self._counts * np.clip(1 - (self._knots - month) / widths, 0, 1)

    def risk(self, month: float) -> float:
        """The share who have had the event by `month`."""
        return float(1 - np.prod(1 - self._elapsed(month) * np.minimum(self._hazard, 1)))

    def influence(self, month: float) -> np.ndarray:
        """Each subject's influence on that risk."""
        elapsed = self._elapsed(month)
        per_event = elapsed / np.maximum(self._at_risk * (1 - elapsed * self._hazard), 1e-9)
        expected = self._weight * np.cumsum(per_event * self._hazard)[self._step]
        pieces = self._happens * per_event[self._step] - expected
        return (1 - self.risk(month)) * np.bincount(self._subject, pieces, len(self._events.end))


def steps_of(events: Events) -> np.ndarray:
    """The months at which the curves of these subjects' subgroups may bend, from 0."""
    if events.exact:
        return np.unique(np.append(events.end, 0))
    # Rounded up, so that times which differ by their unit's rounding are one, and none lies past the last.
    times = np.ceil(1e6 * np.append(events.last_free, events.first_seen[events.happened]) - 1e-3) / 1e6
    knots = np.unique(np.append(times, 0))
    if len(knots) > _MOST_STEPS:
        knots = np.unique([0, *np.quantile(times[times > 0], np.linspace(0, 1, _MOST_STEPS), method="lower")])
    return knots


def still_followed(events: Events, months: np.ndarray) -> np.ndarray:
    """The share who would be in follow-up at each of `months` if nobody had the event: the reversed curve."""
    ends, step = np.unique(events.end, return_inverse=True)
    lost = np.bincount(step, ~events.happened)
    later = len(step) - np.cumsum(np.bincount(step))
    staying = np.cumprod(np.where(lost > 0, later / np.maximum(later + lost, 1), 1))
    return np.append(1, staying)[np.searchsorted(ends, months - 1e-6)]
