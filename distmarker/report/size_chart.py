"""The geometry of the enrichment curve, which the page draws as SVG for each slowing and power."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from distmarker.report.figures import COLOURS, DASHES
from distmarker.report.part import Rows

Point = tuple[float, float]
_ROUND_SIZES = [step * 10**power for power in range(12) for step in (1, 2, 5)]


class SizeCurve(NamedTuple):
    """One marker on the unit square: the share excluded across, and the size up a logarithmic axis."""

    name: str
    colour: str
    dash: str
    runs: list[list[Point]]
    """The line, in pieces: it breaks where there is no size."""
    bands: list[list[Point]]
    dots: list[tuple[float, float, bool]]
    """Each cut-off, and whether too few changed for its size to be reliable."""


class SizeChart(NamedTuple):
    """One outcome's curves, and the height of each round size."""

    curves: list[SizeCurve]
    ticks: dict[int, float]


def size_range(rows: Rows) -> tuple[float, float] | None:
    """The ends of the axis for these rows of enrichment.csv; None if none has a size."""
    if not (sized := [row for row in rows if math.isfinite(row["n_per_arm"])]):
        return None
    sizes = [row["n_per_arm"] for row in sized]
    bottom = 0.8 * min(sizes + [row["n_low"] for row in sized if row["n_low"] > 0])
    largest = max(sizes + [row["n_high"] for row in sized if math.isfinite(row["n_high"])])
    # A change near zero needs millions, which would flatten the part of the curve that matters.
    usual = max([min(sizes), *(row["n_per_arm"] for row in sized if row["keep"] == 1)])
    return bottom, max(min(1.3 * largest, 30 * usual), 4 * bottom)


def round_sizes(bottom: float, top: float) -> list[int]:
    """The sizes to label on that axis."""
    return [size for size in _ROUND_SIZES[:: 1 if top < 300 * bottom else 3] if bottom <= size <= top]


def size_chart(pairs: Sequence[Mapping[str, Any]]) -> SizeChart | None:
    """From each marker's `curve` on one outcome."""
    if not (ends := size_range([row for pair in pairs for row in pair["curve"]])):
        return None
    bottom, top = ends

    def height(size: float) -> float:
        return min(math.log(max(bottom, size) / bottom) / math.log(top / bottom), 2)

    def points(rows: Rows, column: str) -> list[Point]:
        return [(1 - row["keep"], height(row[column])) for row in rows]

    curves = []
    for number, pair in enumerate(pairs):
        runs: list[Rows] = [[]]
        for row in pair["curve"]:
            if math.isfinite(row["n_per_arm"]):
                runs[-1].append(row)
            else:
                runs.append([])
        curves.append(
            SizeCurve(
                pair["marker"],
                COLOURS[number % len(COLOURS)],
                DASHES[number % len(DASHES)],
                [points(run, "n_per_arm") for run in runs],
                [points(run, "n_low") + points(run, "n_high")[::-1] for run in runs],
                [(1 - r["keep"], height(r["n_per_arm"]), r["few_changed"]) for run in runs for r in run],
            )
        )
    return SizeChart(curves, {size: height(size) for size in round_sizes(bottom, top)})
