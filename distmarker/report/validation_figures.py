"""The geometry of a validation's figures, which the page draws as SVG.

Importing matplotlib and drawing four figures would add seconds to every `validate`.
"""

import math
from typing import NamedTuple

from distmarker.markers.method import METHODS
from distmarker.report.figures import COLOURS, DASHES
from distmarker.report.part import Rows, method_name
from distmarker.settings.markers import DEMOGRAPHICS, SITE


class Line(NamedTuple):
    """One method's curve on the unit square."""

    name: str
    colour: str
    dash: str
    points: list[tuple[float, float]]


class Bar(NamedTuple):
    """One row of a horizontal chart. `places` are percentages of the axis."""

    name: str
    colour: str
    places: list[float]
    value: str


def _style(method: str) -> tuple[str, str]:
    number = [*METHODS, DEMOGRAPHICS, SITE].index(method.partition(":")[0])
    return COLOURS[number % len(COLOURS)], DASHES[number % len(DASHES)]


def _on_all_modalities(rows: Rows) -> list[str]:
    return list(dict.fromkeys(row["method"] for row in rows if ":" not in row["method"]))


def _lines(rows: Rows, x: str, y: str, *start: tuple[float, float]) -> list[Line]:
    return [
        Line(method_name(m), *_style(m), [*start, *((row[x], row[y]) for row in rows if row["method"] == m)])
        for m in _on_all_modalities(rows)
    ]


def roc_lines(roc: Rows) -> list[Line]:
    """The share of cases found against the share of controls called cases."""
    return _lines(roc, "false_positive_rate", "true_positive_rate", (0, 0))


def calibration_chart(calibration: Rows) -> tuple[list[Line], list[str]]:
    """The share of controls, or the mean target, against the mean score in each bin; and the five ticks."""
    if "mean_target" in calibration[0]:
        lines = _lines(calibration, "mean_score", "mean_target")
        values = [value for line in lines for point in line.points for value in point]
        low, span = min(values), max(values) - min(values) or 1
    else:
        lines, low, span = _lines(calibration, "mean_score", "share_of_controls"), 0, 1
    scaled = [
        line._replace(points=[((x - low) / span, (y - low) / span) for x, y in line.points]) for line in lines
    ]
    return scaled, [f"{low + span * quarter / 4:.3g}" for quarter in range(5)]


def score_boxes(groups: Rows) -> dict[str, list[Bar]]:
    """For each method, each group's 10th, 25th, 50th, 75th and 90th percentiles. No one's own score."""
    medians = {row["group"]: row["q50"] for row in reversed(groups)}  # The first method's set the order.
    return {
        method_name(method): [
            Bar(
                f"{row['group']} ({row['scans']:,.0f})",
                _style(method)[0],
                [100 * row[f"q{share}"] for share in (10, 25, 50, 75, 90)],
                f"{row['q50']:.2f}",
            )
            for row in sorted(groups, key=lambda row: -medians[row["group"]])
            if row["method"] == method
        ]
        for method in _on_all_modalities(groups)
    }


def variation_bars(groups: Rows) -> dict[str, list[Bar]]:
    """Figure 4 of Ithapu et al.: coefficients of variation in each group that took no part in training.

    rDA and MKL stand side by side for each combination of modalities, on one axis for all groups.
    """
    rows = [
        row
        for row in groups
        if row["left_out_of_training"]
        and row["method"].startswith(("rda", "mkl"))
        and math.isfinite(row["cv"])
    ]
    largest = max((row["cv"] for row in rows), default=0) or 1
    bars: dict[str, list[Bar]] = {}
    for row in rows:
        method, length = row["method"], 100 * row["cv"] / largest
        bar = Bar(method_name(method), _style(method)[0], [length], f"{row['cv']:.2f}")
        bars.setdefault(row["group"], []).append(bar)
    return bars
