"""The trial that one subgroup would need: whom it enrols and screens, and what it costs."""

import math
from collections.abc import Mapping
from typing import Any

from distmarker.settings.designs import find_design
from distmarker.settings.trials import Sizing
from distmarker.trials.design import Row
from distmarker.trials.effects import Effects
from distmarker.trials.power import whole


class Sizer:
    """Turns saved effects into sizes, for one planned trial."""

    def __init__(self, effects: Effects, sizing: Sizing) -> None:
        self.effects, self.analysis, self.sizing = effects, effects.analysis, sizing
        sizing.check_options(self.analysis.design)
        self.design = find_design(self.analysis.design)
        self.test = self.design.test(sizing, self.analysis.adjust_marker)
        self._passing = {row["outcome"]: row["passing"] for row in effects.outcomes}

    def course(self, row: Mapping[str, Any]) -> Row:
        """A saved row, with what sizes need beside it. `enrolled` is its share of those screened."""
        planned = {"horizon": self.analysis.horizon, "visit_every": self.analysis.visit_every}
        course = {**row, **planned, "enrolled": row.get("keep", 1) * self._passing[row["outcome"]]}
        known = math.isfinite(row["effect"])
        return course | {"inflation": self.design.planned_inflation(course, self.sizing) if known else 1.0}

    def size(self, effect: float, course: Row) -> float:
        """Controls, unrounded, if the `effect` is this: infinite without a decline."""
        return self.test.size(effect, self.sizing.power) * course["inflation"]

    def reduction(self, effect: float, ratio: float) -> float:
        """How many times smaller a trial without loss is when `effect` grows `ratio`-fold."""
        return self.test.reduction(effect, ratio, self.sizing.power)

    def enrolment(self, effect: float, course: Row, *, adjusts: bool = False) -> Row:
        """The trial's counts and cost; NaN without a decline. Only a trial that uses a marker pays for it."""
        size = self.size(effect, course) if effect > 0 else math.nan
        total = whole(size) + whole(size * self.sizing.allocation)
        screened = whole(total / course["enrolled"]) if course["enrolled"] else math.nan
        uses_marker = course.get("keep", 1) < 1 or adjusts or self.analysis.adjust_marker
        found = {"n_per_arm": whole(size), "n_total": total, "screened": screened}
        found["scanned"] = screened if uses_marker or self.effects.layout == 1 else 0 * screened
        screen, participant = self.sizing.cost_screen, self.sizing.cost_participant
        if screen is not None and participant is not None:
            found["cost"] = screen * found["scanned"] + participant * total
        return found

    def beside(self, effect: float, course: Row) -> Row:
        """The subgroup's own loss and the size at it, and whatever else the design reports."""
        if "lost" not in course:
            return {}
        if not (effect > 0 and course["effect"] > 0):
            return {"lost": course["lost"], "n_own_loss": math.nan}
        own = self.test.size(effect, self.sizing.power) * self.design.inflation(course, self.sizing, None)
        details = self.design.details(course | {"effect": effect}, self.sizing, self.size(effect, course))
        return {"lost": course["lost"], "n_own_loss": whole(own)} | details
