"""Decline per year, from a mixed model of the visits up to the horizon."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from distmarker.errors import UserError
from distmarker.trials.follow_up.timeline import SAME_TIME, at
from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.measures.measure import DUST, Columns, MeanDecline
from distmarker.trials.models.edland import Components, slope_variance
from distmarker.trials.models.mixed import Lines, fit_mixed

_FEWEST_WITH_THREE = 5


def last_month_used(follow_up: FollowUp) -> float:
    """The end of the horizon's window, or else when half of those who ever have a third visit have had it."""
    third_visits = np.sort(follow_up.months[follow_up.rank == 1])
    if len(third_visits) < _FEWEST_WITH_THREE:
        raise UserError(
            f"Slopes need subjects with {follow_up.name} at three or more visits, to tell real "
            "differences in slope from noise, and too few have that. Use --design change."
        )
    enough = max(_FEWEST_WITH_THREE, -(-len(third_visits) // 2))
    return max(follow_up.horizon + follow_up.window, float(third_visits[enough - 1]))


class Slope(MeanDecline):
    """Mean decline per year, over the SD of one subject's slope in a trial with visits at `planned` years."""

    def __init__(self, follow_up: FollowUp, planned: Sequence[float]) -> None:
        rows = follow_up.months <= last_month_used(follow_up) + SAME_TIME
        subject = np.append(np.arange(len(follow_up)), follow_up.subject[rows])
        years = np.append(np.zeros(len(follow_up)), follow_up.months[rows] / 12)
        self._lines = lines = Lines.of(subject, years, np.append(follow_up.start, follow_up.values[rows]))
        self._planned = planned
        visits, time, square = lines.gram[:, 0, 0], lines.gram[:, 0, 1], lines.gram[:, 1, 1]
        self.used = visits > 1
        self.months = at(follow_up.months, follow_up.pick(rows, -follow_up.months))
        rise = visits * lines.moment[:, 1] - time * lines.moment[:, 0]
        own = rise / np.where(self.used, visits * square - time**2, np.nan)
        self.decline = np.where(np.abs(own) < DUST * np.sqrt(lines.square.mean()), 0, own)
        # A planned visit is reached by whoever was seen nearer to it than to the one before, or later.
        months = 12 * np.array(planned)
        opens = months[1:] - np.minimum(follow_up.window, np.diff(months) / 2)
        self._stayed = follow_up.last_month[:, None] >= opens - SAME_TIME
        self._stayed[:, -1] = follow_up.reached
        self._stayed |= follow_up.reached[:, None]

    @cached_property
    def per_jump(self) -> float:
        return fit_mixed(self._lines).per_jump

    def terms(self, members: np.ndarray) -> tuple[np.ndarray, Columns]:
        terms, table = np.zeros((*members.T.shape, 3)), np.full((len(members), 6), np.nan)
        weights = np.array([1, slope_variance(Components(0, 0, 0, 1), self._planned)])
        for k, inside in enumerate(members):
            lines = self._lines.take(inside)
            if (lines.gram[:, 0, 0] > 2).sum() < 3 or not np.nan_to_num(self.decline[inside]).any():
                continue
            fit, count = fit_mixed(lines), inside.sum()
            variance = slope_variance(fit.components, self._planned)
            terms[inside, k, 0] = 1
            terms[inside, k, 1] = fit.slope + count * fit.slope_influence
            terms[inside, k, 2] = np.log(variance) + count * fit.variance_influence @ weights / variance
            table[k] = fit.slope, np.sqrt(variance), *fit.components
        retention = members.astype(float) @ self._stayed / members.sum(1, keepdims=True)
        columns = dict(zip(["mean", "sd", *Components._fields], table.T, strict=True))
        visits = np.tile(12 * np.array(self._planned[1:]), (len(members), 1))
        return terms, columns | {"visits": visits, "retention": retention, "lost": 1 - retention[:, -1]}

    def mean_and_sd(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return sums[..., 1] / sums[..., 0], np.exp(sums[..., 2] / sums[..., 0] / 2)
