"""A table's numbers, before any preparation, and the limits on them."""

from dataclasses import dataclass, replace

import numpy as np

from distmarker.errors import UserError

MOST_ROWS = 10_000
"""Exact inference holds two matrices of rows × rows: 1.5 GiB at this limit."""
MOST_FEATURES = 2_000


def check_size(rows: int, features: int = 0) -> None:
    """Refuse what is past the limits of exact inference."""
    if rows > MOST_ROWS:
        raise UserError(
            f"There are {rows:,} rows to fit, and exact inference is limited to {MOST_ROWS:,}. "
            "Keep fewer visits of each subject, or a random subset of the subjects."
        )
    if features > MOST_FEATURES:
        raise UserError(f"There are {features:,} features; the limit is {MOST_FEATURES:,}. Name fewer.")


@dataclass(frozen=True)
class Data:
    """Features x (rows, names) and confounders (rows, any), with NaN where missing; the target; groups.

    Rows with the same integer in `groups` are one subject or family.
    """

    x: np.ndarray
    confounders: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Data":
        """Some of the rows."""
        return Data(self.x[rows], self.confounders[rows], self.y[rows], self.groups[rows], self.names)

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
        if np.ptp(self.y) <= 1e-12 * np.abs(self.y).max():
            raise UserError(
                f"The target {target} is constant ({self.y[0]:g}), so there is nothing to predict."
            )
