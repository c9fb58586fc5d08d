"""Solves a trial from summary figures: for its size, its power or the slowing that it can detect."""

from typing import Any

from distmarker.errors import UserError
from distmarker.settings.designs import find_design
from distmarker.settings.trials import SampleSize
from distmarker.trials.power import root, whole


def solve(settings: SampleSize) -> dict[str, Any]:
    """The unknown, and the sizes that go with it."""
    design = find_design(settings.design)
    course = design.course(settings)
    if (effect := course["effect"]) * settings.slowing < 1e-9:
        raise UserError(
            "The change is too small, against its spread, for any trial to show. Check the units."
        )
    size = settings.n_per_arm or (
        design.test(settings).size(effect, settings.power) * design.planned_inflation(course, settings)
    )

    def slowed(slowing: float) -> SampleSize:
        return settings.model_copy(update={"slowing": slowing})

    def power(trial: SampleSize) -> float:
        return design.test(trial).power(effect, size / design.planned_inflation(course, trial))

    found = {"power": power(settings)} if settings.unknown == "power" else {}
    if settings.unknown == "slowing":
        if (best := power(slowed(1.0))) < settings.power:
            raise UserError(
                f"With {size:g} per arm, even halting the decline gives a power of {best:.2f}, "
                f"short of {settings.power:g}. Enrol more, or ask for less power."
            )
        found["slowing"] = root(lambda slowing: power(slowed(slowing)) - settings.power, 1e-12, 1.0)
    controls, treated = whole(size), whole(size * settings.allocation)
    found |= {"n_per_arm": controls, "n_treated": treated, "n_total": controls + treated, "n_exact": size}
    return found | design.details(course, slowed(found.get("slowing", settings.slowing)), size)
