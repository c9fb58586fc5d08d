"""The enrichment curve."""

import math
import textwrap

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter

from distmarker.report.figures import COLOURS
from distmarker.report.size_chart import round_sizes, size_range

_SHAPES = "osD^v"


def _style(number: int) -> dict:
    return {"color": COLOURS[number % len(COLOURS)], "marker": _SHAPES[number % len(_SHAPES)], "ms": 5}


def _panel(axes: Axes, rows: pd.DataFrame, markers: list[str]) -> None:
    axes.set(xlim=(104, 0), xlabel="Share of the eligible who are enrolled (%)")
    axes.spines[["top", "right"]].set_visible(False)
    if not (ends := size_range(rows.to_dict("records"))):
        axes.text(0.5, 0.5, "No decline to slow", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
        return
    bottom, top = ends
    everyone = rows.loc[rows["keep"] == 1, "n_per_arm"]
    for number, marker in enumerate(markers):
        curve, style = rows[rows["marker"] == marker], _style(number)
        share, size = 100 * curve["keep"], curve["n_per_arm"]
        high = curve["n_high"].clip(upper=2 * top)
        axes.fill_between(share, curve["n_low"], high, color=style["color"], alpha=0.13, lw=0)
        axes.plot(share, size, **style)
        axes.plot(share[curve["few_changed"]], size[curve["few_changed"]], ls="", mfc="white", **style)
    if everyone.nunique() == 1:
        axes.axhline(everyone.max(), color="0.45", lw=0.8, ls="--", zorder=1)
    axes.set(yscale="log", ylim=(bottom, top), ylabel="Subjects per arm")
    axes.yaxis.set_major_locator(FixedLocator(round_sizes(bottom, top)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y", color="0.92")


def enrichment_curves(enrichment: pd.DataFrame, trial: str = "") -> Figure:
    """Size per arm against the share enrolled, a panel per outcome, from the rows of enrichment.csv."""
    outcomes, markers = list(enrichment["outcome"].unique()), list(enrichment["marker"].unique())
    columns = min(len(outcomes), 2 if len(outcomes) <= 4 else 3)
    lines = math.ceil(len(outcomes) / columns)
    figure = Figure(figsize=(max(6.4, 5 * columns), 3.6 * lines + 0.5), layout="constrained")
    for place, outcome in enumerate(outcomes, 1):
        axes, rows = figure.add_subplot(lines, columns, place), enrichment[enrichment["outcome"] == outcome]
        _panel(axes, rows, markers)
        axes.set_title(f"{outcome} (worse is {rows['worse'].iloc[0]})", loc="left", parse_math=False)
        sides = rows.groupby("marker")["direction"].first()
        handles = [Line2D([], [], **_style(number)) for number in range(len(markers))]
        legend = axes.legend(
            handles,
            [f"{sides[name]} {name}".removeprefix("pair ") for name in markers],
            fontsize=9,
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    if trial:
        figure.suptitle(textwrap.fill(f"For a trial of {trial}", 90), fontsize=9)
    figure.supxlabel(
        "Bands: 95% intervals at a fixed cut-off, not corrected for choosing one.\n"
        "Dashed: everyone. Hollow: the outcome changed in under 30 subjects. Gaps: no decline to slow.",
        fontsize=8,
        color="0.3",
    )
    return figure
