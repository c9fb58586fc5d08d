"""Each person's rates of change up to a visit, and never after it."""

import numpy as np
import pandas as pd

_SHORTEST_SPAN = 0.25
"""In typical gaps between visits. Over a shorter span, a rate would be mostly measurement error."""
_STEADY = 0.05


def rate_name(feature: str) -> str:
    """The name of a feature's rate of change."""
    return f"{feature} rate"


def shortest_span(subjects: np.ndarray, times: np.ndarray) -> float:
    """The time that a person's visits must span to give a rate; NaN if nobody has two visits."""
    gaps = pd.Series(times).sort_values().groupby(pd.Series(subjects)).diff()
    return _SHORTEST_SPAN * float(gaps[gaps > 0].median())


def rates(x: np.ndarray, subjects: np.ndarray, times: np.ndarray, span: float) -> np.ndarray:
    """For each row of x (rows, features), the least-squares slopes over that subject's visits so far.

    A slope is NaN until the feature's known values cover `span`, and in a row without a time.
    """
    found, timed = np.full(x.shape, np.nan), np.flatnonzero(~np.isnan(times))
    order = timed[np.argsort(times[timed], kind="stable")]
    who, values = pd.factorize(subjects[order])[0], pd.DataFrame(x[order])
    when = pd.DataFrame(np.where(values.isna(), np.nan, times[order, None]))
    # From each subject's first known value, so that dates and large volumes lose no digits.
    when, values = (frame - frame.groupby(who).transform("first") for frame in (when, values))

    def so_far(frame: pd.DataFrame, how: str = "cumsum") -> np.ndarray:
        running = frame.fillna(0).groupby(who).transform(how)
        return (
            running.groupby([who, times[order]]).transform("last").to_numpy()
        )  # Rows of one time are one visit.

    count, sum_when, long_enough = so_far(1.0 * when.notna()), so_far(when), so_far(when, "cummax") >= span
    spread = np.where(long_enough, count * so_far(when**2) - sum_when**2, np.nan)
    found[order] = (count * so_far(when * values) - sum_when * so_far(values)) / spread
    return found


def informative(slopes: np.ndarray) -> np.ndarray:
    """Which columns of slopes differ between people. Those of sex are all 0, and those of age all alike."""
    known = np.ma.masked_invalid(slopes)
    return (known.std(0) > _STEADY * np.abs(known.mean(0))).filled(False)
