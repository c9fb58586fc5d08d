"""Sizes a trial from summary figures, or finds its power or the slowing it can detect."""

from typing import Any

from distmarker.errors import UserError
from distmarker.settings.designs import find_design
from distmarker.settings.trials import SampleSize
from distmarker.trials.power import whole


def sample_size(settings: SampleSize) -> dict[str, Any]:
    """Solve for the size, the power or the slowing.

    Sizes count subjects enrolled, before dropout. `n_per_arm` is the control arm, rounded up, and
    `n_exact` the same unrounded; `n_treated` differs from it only under unequal allocation.
    """
    design = find_design(settings.design)
    plan, effect = design.plan(settings), design.effect(settings)
    if effect * settings.slowing < 1e-9:
        raise UserError(
            "The change is too small, against its spread, for any trial to show. Check the units."
        )
    size = settings.n_per_arm or plan.size(effect, settings.power)
    result = settings.model_dump(exclude_none=True, exclude={"solve"})
    if "visit_every" not in design.options:
        del result["visit_every"]
    if settings.unknown == "power":
        result["power"] = plan.power(effect, size)
    elif settings.unknown == "slowing":
        result["slowing"] = plan.detectable(effect, size, settings.power)
    controls, treated = whole(size), whole(size * settings.allocation)
    sizes = {"n_per_arm": controls, "n_treated": treated, "n_total": controls + treated, "n_exact": size}
    return result | sizes | {"solved": settings.unknown}
