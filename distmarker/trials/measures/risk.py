"""The risk of an event by the horizon."""

import numpy as np

from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.measures.measure import DUST, Columns, Measure
from distmarker.trials.models.kaplan_meier import Events, Survival, steps_of, still_followed

STEPS_PER_HORIZON, _HORIZONS_KEPT = 24, 3
_SHARE_FOLLOWED = 0.2
"""Past the horizon, a subgroup's own curve is kept for as long as this share of it is followed."""
_LAST_DAYS = 0.05
"""Follow-up that is timed to the day, and ends within this share of the horizon, was completed."""


class Risk(Measure):
    """The root of the Kaplan-Meier risk by the horizon. With no loss that is the plain proportion.

    With `over_time`, each subgroup's curves of risk and retention are kept too.
    """

    def __init__(self, follow_up: FollowUp, *, over_time: bool = False) -> None:
        self._events, self._horizon, self._over_time = follow_up.events, follow_up.horizon, over_time
        self._knots = steps_of(self._events)
        slack = min(follow_up.window, _LAST_DAYS * self._horizon) if follow_up.timed else follow_up.window
        self._completed_at = self._horizon - slack
        self.used = self._events.happened | (self._events.last_free > 0)
        self.months = np.where(self.used, np.minimum(self._events.end, self._horizon), np.nan)
        self.decline = np.where(self.used, self._own_risks(Survival(self._events, self._knots)), np.nan)

    @property
    def known(self) -> np.ndarray:
        return self._events.happened | (self._events.last_free >= self._completed_at - 1e-6)

    @property
    def changed(self) -> np.ndarray:
        return (self._events.last_free + self._events.first_seen) / 2 <= self._horizon + 1e-6

    def _own_risks(self, curve: Survival) -> np.ndarray:
        """Values whose mean is the risk. For a subject followed to the horizon they are about 0 or 1."""
        influence = curve.influence(self._horizon)
        return curve.risk(self._horizon) + len(influence) * influence

    def _curves(self, events: Events, curve: Survival) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Even steps in months, the risk by each (NaN once too few are followed), and retention up to it."""
        months = self._horizon * np.arange(1, 1 + _HORIZONS_KEPT * STEPS_PER_HORIZON) / STEPS_PER_HORIZON
        known = (np.arange(len(months)) < STEPS_PER_HORIZON) | (
            still_followed(events, months) >= _SHARE_FOLLOWED
        )
        risks = np.where(known, [curve.risk(month) for month in months], np.nan)
        middles = months[:STEPS_PER_HORIZON] - months[0] / 2
        return months, risks, still_followed(events, np.minimum(middles, self._completed_at))

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        terms, rows = np.zeros((*members.T.shape, 2)), []
        for k, inside in enumerate(members):
            events = self._events.take(inside)
            curve = Survival(events, self._knots)
            terms[inside, k, 0], terms[inside, k, 1] = 1, self._own_risks(curve)
            risk, retained = curve.risk(self._horizon), still_followed(events, np.array(self._completed_at))
            rows.append({"mean": risk, "sd": np.sqrt(risk * (1 - risk)), "lost": 1 - retained})
            if self._over_time:
                rows[-1] |= dict(
                    zip(("visits", "risks", "retention"), self._curves(events, curve), strict=True)
                )
        return terms, {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def effect(self, sums: np.ndarray) -> np.ndarray:
        rate = sums[..., 1] / sums[..., 0]
        return np.sqrt(np.where(rate < DUST, 0, np.minimum(rate, 1)))

    def surest(self, subjects: np.ndarray, tail: float) -> np.ndarray:
        # Where all convert, every resample agrees; this is the exact binomial bound for that case.
        return np.sqrt(tail ** (1 / subjects))
