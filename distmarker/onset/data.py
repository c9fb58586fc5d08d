"""A table's numbers, before any preparation, and the limits on them."""

from dataclasses import dataclass, replace

import numpy as np

from distmarker.errors import UserError

MOST_EXACT_ROWS = 10_000
"""Exact inference holds two matrices of rows × rows: 1.5 GiB at this limit. Past it, the refit is sparse."""
MOST_ROWS, MOST_VALUES = 1_000_000, 20_000_000
"""Every task that refits holds the whole table."""
MOST_FEATURES = 2_000


def check_size(rows: int, features: int = 0) -> None:
    """Refuse what is past the limits."""
    if rows > MOST_ROWS:
        raise UserError(
            f"There are {rows:,} rows to fit, and a model is limited to {MOST_ROWS:,}. "
            "Keep fewer visits of each subject, or a random subset of the subjects."
        )
    if features > MOST_FEATURES:
        raise UserError(f"There are {features:,} features; the limit is {MOST_FEATURES:,}. Name fewer.")
    if rows * features > MOST_VALUES:
        raise UserError(
            f"There are {rows:,} rows of {features:,} features, and a model is limited to {MOST_VALUES:,} "
            "values. Name fewer features, or keep a random subset of the subjects."
        )


@dataclass(frozen=True)
class Data:
    """Features x (rows, names) and confounders (rows, any), with NaN where missing; the target; groups.

    Rows with the same integer in `groups` are one subject or family. With `event`, the target is a
    time: to onset where that is true, and to the end of follow-up where it is false.
    """

    x: np.ndarray
    confounders: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    names: tuple[str, ...]
    event: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_large(self) -> bool:
        """Whether there are too many rows for exact inference."""
        return len(self) > MOST_EXACT_ROWS

    def take(self, rows: np.ndarray) -> "Data":
        """Some of the rows."""
        event = None if self.event is None else self.event[rows]
        return Data(self.x[rows], self.confounders[rows], self.y[rows], self.groups[rows], self.names, event)

    def keep(self, features: list[int]) -> "Data":
        """Some of the features."""
        return replace(self, x=self.x.take(features, 1), names=tuple(self.names[j] for j in features))

    def check(self, target: str, fewest: int) -> None:
        """Refuse data that cannot be fitted: too much, fewer than `fewest` subjects, or a constant target."""
        check_size(*self.x.shape)
        if (units := len(np.unique(self.groups))) < fewest:
            counted = f"{len(self)} rows" + (f" of {units} subjects or families" if units < len(self) else "")
            raise UserError(
                f"Too few rows: {target} is known for {counted}, and at least {fewest} are needed."
            )
        if self.event is not None and (converted := len(np.unique(self.groups[self.event]))) < fewest // 2:
            raise UserError(
                f"Too few events: {converted} of {units} subjects or families reach onset, and at least "
                f"{fewest // 2} are needed. Check which value marks the event."
            )
        if np.ptp(self.y) <= 1e-12 * np.abs(self.y).max():
            raise UserError(
                f"The target {target} is constant ({self.y[0]:g}), so there is nothing to predict."
            )
