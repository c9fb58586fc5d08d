"""A test of the mean slope, from a mixed model with random intercepts and slopes."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import SampleSize, Trial, schedule
from distmarker.trials.design import Design, Row, last_visit_shares
from distmarker.trials.wording import duration, moment

if TYPE_CHECKING:
    import numpy as np

    from distmarker.trials.follow_up.visits import FollowUp
    from distmarker.trials.measures.measure import Measure
    from distmarker.trials.models.edland import Components


def _planned(course: Row) -> tuple["Components", list[float]]:
    """The course's variances, and the trial's visits in years from baseline on."""
    from distmarker.trials.models.edland import Components

    variances = Components(*(course[name] for name in Components._fields))
    return variances, schedule(course["horizon"], course["visit_every"])


class Slope(Design):
    """The effect is the mean slope over the SD of one subject's slope in the trial, after Edland."""

    title = "slopes from a mixed model"
    quantity = "Slope per year"
    figures = frozenset({"slope", "slope_variance", "residual_variance", "horizon"})
    options = frozenset({"visit_every"})
    at_one_visit = False
    missing_data = "Every visit is analysed, and those missed are taken as missing at random"

    def measure(self, follow_up: "FollowUp", analysis: Analysis, markers: "list[np.ndarray]") -> "Measure":
        from distmarker.trials.measures import slope

        return slope.Slope(follow_up, schedule(analysis.horizon, analysis.visit_every))

    def needed_figures(self, settings: SampleSize) -> frozenset[str]:
        with_loss = {"intercept_variance", "correlation"}
        if settings.dropout or settings.last_visit:
            return self.figures | with_loss | ({"last_visit"} if settings.last_visit else set())
        return self.figures | {name for name in with_loss if getattr(settings, name) is not None}

    def course(self, settings: SampleSize) -> Row:
        from distmarker.trials.models.edland import slope_variance

        intercepts, slopes = settings.intercept_variance or 0.0, settings.slope_variance or 0.0
        course = settings.model_dump(include={"horizon", "visit_every", "residual_variance"})
        course |= {"intercept_variance": intercepts, "slope_variance": slopes}
        course["covariance"] = (settings.correlation or 0.0) * math.sqrt(intercepts * slopes)
        variances, years = _planned(course)
        effect = abs(settings.slope or 0.0) / math.sqrt(slope_variance(variances, years))
        return course | {"effect": effect, "visits": [12 * year for year in years[1:]]}

    def inflation(self, course: Row, trial: Trial, dropout: float | None) -> float:
        from distmarker.trials.models.edland import slope_variance

        if dropout == 0 or math.isnan(course["effect"]):
            return 1.0
        variances, years = _planned(course)
        shares = last_visit_shares(course | {"visits": years[1:]}, dropout)
        if shares[0] >= 1:
            return math.inf
        return slope_variance(variances, years, shares) / slope_variance(variances, years)

    def simulate(self, course: Row, trial: Trial, size: int, random: "np.random.Generator") -> float:
        from distmarker.trials.models.edland import slope_variance
        from distmarker.trials.simulation.repeated import Model, simulated_power

        (variances, years), (course, dropout) = _planned(course), self.as_planned(course, trial)
        model = Model.lines(variances, years, last_visit_shares(course | {"visits": years[1:]}, dropout))
        difference = trial.slowing * course["effect"] * math.sqrt(slope_variance(variances, years))
        return simulated_power(model, difference, trial, size, random)

    def cautions(self, outcome: str, months: float, analysis: Analysis) -> Iterator[str]:
        if months > 1.25 * analysis.horizon:
            yield (
                f"Too few have three visits by the horizon, so the slopes of {outcome} span {months:.0f} "
                f"months on average. If decline speeds up, a trial of {duration(analysis.horizon)} will see "
                "less of it."
            )

    def describe(self, analysis: Analysis, outcomes: str) -> str:
        return (
            f"Slopes of {outcomes} came from a mixed model with random intercepts and slopes, for a trial "
            f"with a visit every {duration(analysis.visit_every)} up to {moment(analysis.horizon)} "
            "(Ard and Edland 2011)."
        )

    def estimand(self, analysis: Analysis, outcome: str) -> str:
        return (
            f"the difference between arms in the mean yearly slope of {outcome} over "
            f"{duration(analysis.horizon)}, with a visit every {duration(analysis.visit_every)}, had "
            "everyone stayed in the trial"
        )
