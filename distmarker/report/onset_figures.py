"""Figures of a years-to-onset model, from its saved tables."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#999999"
_MOST_FEATURES = 20


def _label(axes: Axes, x: str, y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)
    axes.set_title(
        textwrap.fill(title, 44, max_lines=3, placeholder=" …"), parse_math=False, fontsize=10, loc="left"
    )
    axes.spines[["top", "right"]].set_visible(False)


def predicted_figure(held_out: pd.DataFrame, target: str) -> Figure:
    """Held-out predictions against what was observed. Each point is one row."""
    figure, held_out = Figure((5, 5), layout="constrained"), held_out.dropna(subset="observed")
    axes, observed = figure.subplots(), held_out["observed"]
    inside = (held_out["low"] <= observed) & (observed <= held_out["high"])
    size = float(np.clip(5000 / len(held_out), 3, 18))
    for rows, colour, marker, name in ((inside, _BLUE, "o", "inside"), (~inside, _ORANGE, "^", "outside")):
        label = f"{rows.mean():.0%} {name} the 95% interval"
        axes.scatter(
            observed[rows],
            held_out["prediction"][rows],
            size,
            colour,
            marker=marker,
            alpha=0.6,
            lw=0,
            label=label,
        )
    axes.plot(*[[observed.min(), observed.max()]] * 2, color=_GREY, lw=1, zorder=0)
    axes.legend(frameon=False, loc="lower right")
    _label(axes, f"Observed {target}", f"Predicted {target}, held out")
    return figure


def calibration_figure(calibration: pd.DataFrame) -> Figure:
    """The mean held-out risk against Kaplan–Meier's, by quartile, with a line for each horizon."""
    figure = Figure((5, 5), layout="constrained")
    axes, risks = figure.subplots(), 100 * calibration[["mean_risk", "observed_risk"]]
    for horizon, part in risks.groupby(calibration["horizon"]):
        axes.plot(part["mean_risk"], part["observed_risk"], "o-", label=f"by {horizon:g}")
    axes.plot(*[[0, 1.05 * risks.to_numpy().max()]] * 2, color=_GREY, lw=1, zorder=0)
    axes.legend(frameon=False, loc="lower right")
    _label(axes, "Predicted risk, held out (%)", "Observed risk, by Kaplan–Meier (%)")
    return figure


def relevance_figure(relevance: pd.DataFrame, target: str) -> Figure:
    """The features that move the prediction most."""
    top = relevance.head(_MOST_FEATURES)
    figure = Figure((6, 1 + 0.25 * max(3, len(top))), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(top)), top["relevance"], color=_BLUE)
    axes.set_yticks(range(len(top)), [name[:40] for name in top["feature"]], parse_math=False)
    axes.invert_yaxis()
    _label(axes, f"Typical effect on {target}", title="" if len(top) else "No feature was selected")
    return figure


def components_figure(components: pd.DataFrame, target: str) -> Figure:
    """Each additive term along its most relevant feature. A band spans the term's other features."""
    parts = [part for _, part in components.groupby("component")]
    across = int(np.clip(len(parts), 1, 3))
    down = max(1, -(-len(parts) // across))
    figure = Figure((0.6 + 3.8 * across, 3.3 * down), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, part in zip(panels, parts, strict=False):
        axes.axhline(0, color=_GREY, lw=0.8)
        if (part["high"] > part["low"]).any():
            label = "middle 80% over its other features"
            axes.fill_between(
                part["value"], part["low"], part["high"], color=_BLUE, alpha=0.15, lw=0, label=label
            )
            axes.legend(frameon=False, fontsize=8)
        axes.plot(part["value"], part["effect"], color=_BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        first = axes.get_subplotspec().is_first_col()
        _label(axes, part["feature"].iloc[0], f"Effect on {target}" * first, part["kernel"].iloc[0])
    for axes in panels[len(parts) :]:
        axes.set_axis_off()
    if not parts:
        panels[0].text(0.5, 0.5, "The model predicts the mean", ha="center", transform=panels[0].transAxes)
    return figure


def search_figure(search: pd.DataFrame) -> Figure:
    """The search tree: each candidate's energy by layer, joined to its parent."""
    figure = Figure((6, 4), layout="constrained")
    axes, nodes = figure.subplots(), search.set_index("candidate")
    edges = nodes.dropna(subset=["parent", "energy"])
    parents = nodes.loc[edges["parent"].astype(int)]
    axes.plot([parents["layer"], edges["layer"]], [parents["energy"], edges["energy"]], color=_GREY, lw=0.5)
    axes.plot(nodes["layer"], nodes["energy"], "o", color=_BLUE, ms=4, label="candidate")
    chosen = nodes[nodes["chosen"]]
    axes.plot(chosen["layer"], chosen["energy"], "*", color=_ORANGE, ms=14, label="chosen")
    # Poor candidates would squeeze the good ones into a line.
    best = nodes["energy"].max()
    span = max(2 * (best - nodes["energy"].quantile(0.25)), 0.02)
    axes.set_ylim(best - span, best + 0.1 * span)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, loc="lower right")
    _label(axes, "Layer", "Energy (0 is the mean, 1 is perfect)")
    return figure


def onset_figures(tables: Mapping[str, pd.DataFrame], target: str) -> dict[str, Figure]:
    """Every figure by name, from the tables that `read_onset_tables` returns."""
    return {
        "predicted": calibration_figure(tables["calibration"])
        if "calibration" in tables
        else predicted_figure(tables["held_out"], target),
        "relevance": relevance_figure(tables["relevance"], target),
        "components": components_figure(tables["components"], target),
        "search": search_figure(tables["search"]),
    }
