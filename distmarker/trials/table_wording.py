"""The words around and inside a curve's table, which the terminal and the report share."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from distmarker.settings.conditions import Condition
from distmarker.trials.wording import DIRECTION_SOURCES, amount, count, factor, share

_SIGNS = {"<=": "≤", ">=": "≥", "<": "<", ">": ">"}
EXTRA_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "regression": ("Regression", amount),
    "lost": ("Lost", share),
    "n_own_loss": ("At that loss", count),
    "cost": ("Cost", count),
    "n_without_marker": ("Unadjusted", count),
}
"""The heading of each column that only some curves have, and how its cells are written."""


def extra_columns(curve: Sequence[Mapping[str, Any]]) -> list[str]:
    """Those of `EXTRA_COLUMNS` that say something of this curve."""
    found = [name for name in EXTRA_COLUMNS if any(row.get(name, 0) > 0 for row in curve)]
    repeats = not any(row.get("n_own_loss", 0) > 0 and row["n_own_loss"] != row["n_per_arm"] for row in curve)
    return [name for name in found if not (name == "n_own_loss" and repeats)]


def describe_shares(outcome: Mapping[str, Any]) -> str:
    """What the shares of an outcome's curves are of."""
    passing = f", who are {share(outcome['passing'])} of those screened" * (outcome["passing"] < 1)
    if "at_baseline" not in outcome:
        return "Shares are of those analysed."
    return f"Shares are of the {outcome['at_baseline']:,} eligible at baseline{passing}."


def describe_marker(head: Mapping[str, Any], check: Mapping[str, Any]) -> str:
    """Which values of a marker are kept and why, what it is if it was learned, and the paper's checks."""
    kinds = {
        "pair": "the best pair at each share",
        "middle": "the best window at each share",
        "fixed": "by the rule",
    }
    which = kinds.get(head["direction"], f"{head['direction']} values")
    sentences = [f"{head['marker']}, keeping {which} ({DIRECTION_SOURCES[head['direction_from']]})."]
    for name, score in head["scores"].items():
        sentences.append(f"{name} is {weighted({'': score['intercept']} | score['weights'])}.")
    if not math.isnan(check["correlation"]):
        sentences.append(
            f"Correlation with change {factor(check['correlation'])}; coefficient of variation "
            f"{factor(check['cv'])}."
        )
    return " ".join(sentences)


def cutoffs(bounds: Sequence[Sequence[str]]) -> str:
    """A rule, for a cell of a table whose heading names the marker."""
    own = list(map(Condition._make, bounds))
    named = len({bound.column for bound in own}) > 1
    cells = (f"{bound.column} " * named + f"{_SIGNS[bound.operator]} {bound.limit:.6g}" for bound in own)
    return ", ".join(cells) or "all"


def weighted(weights: Mapping[str, float]) -> str:
    """A weighted sum of columns. The one named '' is a constant."""
    return " + ".join(
        f"{weight:.3g} × {name}".removesuffix(" × ") for name, weight in weights.items()
    ).replace("+ -", "− ")


def describe_ratio(row: Mapping[str, Any]) -> str:
    """A row of the ratios between markers."""
    keeping, ratio = f"Keeping about {row['share']:.0%}", row["ratio"]
    if 0 < ratio < math.inf:
        return (
            f"{keeping}, {row['other']} needs {factor(ratio)} times as many subjects as {row['marker']} "
            f"(95% interval {factor(row['ratio_low'])} to {factor(row['ratio_high'])})."
        )
    without = "either marker" if math.isnan(ratio) else row["other"] if ratio else row["marker"]
    return f"{keeping}, {row['marker']} and {row['other']} have no ratio: there is no size for {without}."
