"""Sizes a trial from summary figures, or finds its power or the slowing it can detect."""

from typing import Any

from distmarker.settings.trials import SampleSize
from distmarker.trials.solve import solve


def sample_size(settings: SampleSize) -> dict[str, Any]:
    """Solve for the size, the power or the slowing.

    Sizes count subjects enrolled, before dropout. `n_per_arm` is the control arm, rounded up, and
    `n_exact` the same unrounded; `n_treated` differs from it only under unequal allocation.
    """
    used = {name: value for name, value in settings.in_use().items() if value is not None and name != "solve"}
    return {"dropout": 0.0} | used | solve(settings) | {"solved": settings.unknown}
