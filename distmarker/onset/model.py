"""The model that predicts: several fitted kernels and their weights."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from distmarker.errors import UserError, listing
from distmarker.onset.data import Data
from distmarker.onset.forecast import Forecast
from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.kernels.expression import Expression

log = logging.getLogger("distmarker")

_MOST_CACHED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class OnsetModel:
    """The `members` share their rows and preparation. The first is the search's choice, at any weight."""

    members: tuple[KernelModel, ...]
    weights: tuple[float, ...] = (1.0,)

    @property
    def data(self) -> Data:
        """The training rows, with the selected features only."""
        return self.members[0].data

    @property
    def expression(self) -> Expression:
        """The chosen kernel."""
        return self.members[0].expression

    @property
    def kernel(self) -> str:
        """The chosen kernel as text."""
        return self.members[0].kernel

    def checked_horizons(self, times: Sequence[float] | float) -> list[float]:
        """The distinct times, if the model can give a risk by each."""
        horizons = list(dict.fromkeys(np.atleast_1d(times).astype(float).tolist()))
        if horizons and self.data.event is None:
            raise UserError(
                "A risk needs a model that has seen those who did not convert too. Fit one with --event."
            )
        if bad := [time for time in horizons if not 0 < time < np.inf]:
            raise UserError(
                f"--risk-at takes times above 0, in the target's units, and was given {bad[0]:g}."
            )
        if late := [f"{time:g}" for time in horizons if time > self.data.y.max()]:
            log.warning(
                "Nobody was followed past %g, so the risk by %s is extrapolation.",
                self.data.y.max(),
                listing(late),
            )
        return horizons

    def forecast(self, x: np.ndarray, confounders: np.ndarray) -> Forecast:
        """The forecast for features x (rows, selected features) and confounders (rows, any)."""
        used = {member: weight for member, weight in zip(self.members, self.weights, strict=True) if weight}
        # A copy's posterior is freed once it has been used, so that large ones are never held together.
        copy = len(used) > 1 and len(self.data) > _MOST_CACHED_ROWS
        parts = [(replace(member) if copy else member).forecast(x, confounders) for member in used]
        return Forecast.weighted(parts, list(used.values()))
