"""The hazard that a log-rank trial's controls meet over time, and how many of them are being watched."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_STEPS_PER_HORIZON = 96


def _cumulative_hazard(course: Mapping[str, Any], months: np.ndarray) -> np.ndarray:
    """The course's own as far as it is known, and then at its mean rate, scaled to the course's effect."""
    known = ~np.isnan(course["risks"])
    times, risks = np.append(0, np.array(course["visits"])[known]), np.array(course["risks"])[known]
    hazards = -np.log1p(-np.minimum([0, *risks, course["effect"] ** 2], 1 - 1e-6))
    own, at_horizon = hazards[:-1], hazards[-1]
    curve = np.interp(months, times, own) + own[-1] * np.maximum(months / times[-1] - 1, 0)
    return curve * at_horizon / np.interp(course["horizon"], times, own)


@dataclass(frozen=True)
class Exposure:
    """In short steps of the time since a subject joined."""

    cumulative_hazard: np.ndarray
    """(steps + 1,), from 0."""
    watched: np.ndarray
    """(steps,): the share whom neither loss nor the trial's end would have taken."""

    @classmethod
    def of(cls, course: Mapping[str, Any], accrual: float, dropout: float | None) -> Self:
        """Subjects join evenly over `accrual` months. The loss is `dropout`, or else the course's own."""
        horizon = course["horizon"]
        steps = np.linspace(0, 1, _STEPS_PER_HORIZON + 1)
        edges = np.append(horizon * steps, horizon + accrual * steps[1:] if accrual else [])
        middles = (edges[1:] + edges[:-1]) / 2
        retained = (1 - (course["lost"] if dropout is None else dropout)) ** (middles / horizon)
        if dropout is None:
            own = np.array(course["retention"])
            retained[:_STEPS_PER_HORIZON] = own[
                (len(own) * middles[:_STEPS_PER_HORIZON] / horizon).astype(int)
            ]
        running = np.clip(1 - (middles - horizon) / accrual, 0, 1) if accrual else 1
        return cls(_cumulative_hazard(course, edges), retained * running)

    def share_with_event(self, hazard_ratio: float) -> float:
        """The share of an arm whose event the trial sees."""
        return float(-np.diff(np.exp(-hazard_ratio * self.cumulative_hazard)) @ self.watched)
