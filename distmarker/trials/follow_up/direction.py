"""Which way an outcome moves as people decline, where only the sample can say."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import stdtr

from distmarker.errors import UserError

_BEYOND_DOUBT, _CLEARLY = 0.0005, 0.005
"""One-sided p-values: of the whole sample's change, and of a group's change the other way."""
_SMALLEST_GROUP, _MOST_CATEGORIES = 5, 8
_SHARES = (0.5, 0.33, 0.2, 0.1)


def _chance_of_rise(changes: np.ndarray) -> float:
    """The one-sided p-value of a t-test that the mean is above zero."""
    if len(changes) < _SMALLEST_GROUP or changes.mean() <= 0:
        return 1.0
    error = changes.std(ddof=1) / np.sqrt(len(changes))
    return float(stdtr(len(changes) - 1, -changes.mean() / error)) if error else 0.5 ** len(changes)


def _groups(name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The categories of a column of text; the ends and the middle of a column of numbers."""
    if values.dtype == object:
        if len(categories := sorted(set(values) - {""})) <= _MOST_CATEGORIES:
            yield from ((f"whose {name} is {category}", values == category) for category in categories)
        return
    for share in _SHARES:
        low, high = np.quantile(values, [share, 1 - share])
        yield f"with the lowest {name}", values <= low
        yield f"with the highest {name}", values >= high
        yield f"with a middling {name}", (values > low) & (values < high)


def sample_direction(outcome: str, changes: np.ndarray, baseline: Mapping[str, np.ndarray]) -> str:
    """The worse way, up or down, from each subject's change (NaN where unknown). Doubt is refused.

    Practice can lift the mean while the ill decline, so no group that the `baseline` columns (numbers, or
    text as objects; one value per subject) pick out may clearly move the other way.
    """
    known = ~np.isnan(changes)
    sign = 1 if changes[known].mean() > 0 else -1
    along, (moves, opposite) = sign * changes[known], ("rises", "falls")[::sign]
    ask = f"Say which way is worse: --worse '{outcome}=up' or --worse '{outcome}=down'."
    if _chance_of_rise(along) > _BEYOND_DOUBT:
        raise UserError(
            f"{outcome} is not a known scale, and its mean change in {len(along)} subjects is too uncertain "
            f"to show which way decline goes. {ask}"
        )
    for name, values in baseline.items():
        for who, members in _groups(name, values[known]):
            if _chance_of_rise(-along[members]) < _CLEARLY:
                raise UserError(
                    f"{outcome} is not a known scale. It {moves} on average, but {opposite} in the "
                    f"{members.sum()} subjects {who}, so either could be decline. {ask}"
                )
    return "up" if sign > 0 else "down"
