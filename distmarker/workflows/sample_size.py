"""Sizes a trial from summary figures, or finds its power or the slowing it can detect."""

import math
from typing import Any

from distmarker.errors import UserError
from distmarker.settings.trials import SampleSize, schedule
from distmarker.trials.power import Plan, whole


def _slope_effect(settings: SampleSize) -> float:
    from distmarker.trials.edland import Components, even_dropout, slope_variance

    assert settings.slope and settings.horizon and settings.residual_variance
    intercepts, slopes = settings.intercept_variance or 0.0, settings.slope_variance or 0.0
    covariance = (settings.correlation or 0.0) * math.sqrt(intercepts * slopes)
    components = Components(intercepts, covariance, slopes, settings.residual_variance)
    years = schedule(settings.horizon, settings.visit_every)
    last_visit = settings.last_visit or even_dropout(settings.dropout, years)
    return abs(settings.slope) / math.sqrt(slope_variance(components, years, last_visit))


def _effect(settings: SampleSize) -> float:
    if settings.rate:
        return math.sqrt(settings.rate)
    if settings.change and settings.sd:
        return abs(settings.change) / (settings.sd * math.sqrt(1 - (settings.correlation or 0.0) ** 2))
    return _slope_effect(settings)


def sample_size(settings: SampleSize) -> dict[str, Any]:
    """Solve for the size, the power or the slowing.

    Sizes count subjects enrolled, before dropout. `n_per_arm` is the control arm, rounded up, and
    `n_exact` the same unrounded; `n_treated` differs from it only under unequal allocation.
    """
    plan, effect = Plan.of(settings, settings.design), _effect(settings)
    if effect * settings.slowing < 1e-9:
        raise UserError(
            "The change is too small, against its spread, for any trial to show. Check the units."
        )
    size = settings.n_per_arm or plan.size(effect, settings.power)
    result = settings.model_dump(exclude_none=True, exclude={"solve"})
    if settings.design != "slope":
        del result["visit_every"]
    if settings.unknown == "power":
        result["power"] = plan.power(effect, size)
    elif settings.unknown == "slowing":
        result["slowing"] = plan.detectable(effect, size, settings.power)
    controls, treated = whole(size), whole(size * settings.allocation)
    sizes = {"n_per_arm": controls, "n_treated": treated, "n_total": controls + treated, "n_exact": size}
    return result | sizes | {"solved": settings.unknown}
