"""`distmarker enrich`."""

import logging
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from distmarker.cli.common import FLAT, Json, Overwrite, print_json, print_table
from distmarker.settings.designs import find_design
from distmarker.settings.trials import Enrich
from distmarker.trials.table_wording import (
    EXTRA_COLUMNS,
    cutoffs,
    describe_marker,
    describe_ratio,
    describe_shares,
    extra_columns,
    weighted,
)
from distmarker.trials.wording import BASELINES, DIRECTION_SOURCES, amount, count, describe_trial, duration

if TYPE_CHECKING:
    from distmarker.trials.design import Design
    from distmarker.workflows.enrich import Enrichment

Row = dict[str, Any]
_MOST_RATIOS = 10
"""Pairs of markers that are compared on the terminal. ratios.csv has them all."""


def _say(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 10_000
    print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent))


def _curve_line(row: Row, bounds: list[list[str]], extras: list[str]) -> list[str]:
    sized = count(row["n_per_arm"]) != "none"
    return [
        f"{row['keep']:.0%}",
        cutoffs(bounds),
        f"{row['subjects']}{'*' * row['few_changed']}",
        f"{amount(row['mean_change'])} ± {amount(row['sd_change'])}",
        count(row["n_per_arm"]),
        f"{count(row['n_low'])} to {count(row['n_high'])}" if sized else row["note"].split(";")[0],
        count(row["screened"]) if sized else "",
        *(EXTRA_COLUMNS[name][1](row[name]) for name in extras),
    ]


def _print_sample(outcome: Row, rows: dict[str, list[Row]], of_events: bool) -> None:
    worse = f"Worse is {outcome['worse']} ({DIRECTION_SOURCES[outcome['worse_from']]})."
    print()
    _say(
        f"{outcome['outcome']}: {outcome['subjects']} subjects analysed, {outcome['left_out']} left out. "
        + ("The event is worse." if of_events else worse)
    )
    if outcome["parts"]:
        _say(f"In z-scores that all point that way, it is {weighted(outcome['parts'])}.", "  ")
    for excluded in rows["exclusions"]:
        means = [
            f"{row['variable']} {amount(row['mean'])} against {amount(row['kept_mean'])}"
            for row in rows["left_out"]
            if row["reason"] == excluded["reason"]
        ]
        beside = f" (mean {'; '.join(means)} in those kept)" if means else ""
        _say(f"{excluded['subjects']} {excluded['reason']}{beside}", "  ")
    _say(describe_shares(outcome), "  ")
    if len(rows["windows"]) > 1:
        sizes = [f"{row['window']:g} months, {count(row['n_per_arm'])}" for row in rows["windows"]]
        _say(f"Unenriched size per arm, by window ({outcome['window']:g} is used): {'; '.join(sizes)}.", "  ")


def _print_outcome(outcome: Row, tables: dict[str, list[Row]], design: "Design") -> None:
    rows = {
        name: [row for row in table if row["outcome"] == outcome["outcome"]] for name, table in tables.items()
    }
    _print_sample(outcome, rows, design.of_events)
    for head, check in zip(rows["headlines"], rows["checks"], strict=True):
        curve, saved = (
            [r for r in rows[name] if r["marker"] == head["marker"]] for name in ("enrichment", "curves")
        )
        print()
        _say(describe_marker(head, check))
        extras = extra_columns(curve)
        header = [
            "Keep",
            "Cut-off",
            "Subjects",
            f"{design.quantity} ± SD",
            "Per arm",
            "95% interval",
            "Screened",
        ]
        lines = (_curve_line(row, own["rule"], extras) for row, own in zip(curve, saved, strict=True))
        print_table([*header, *(EXTRA_COLUMNS[name][0] for name in extras)], lines)
    if any(row["few_changed"] for row in rows["enrichment"]):
        _say("* Fewer than 30 subjects changed.")
    for row in [row for row in rows["ratios"] if row["share"] == 0.5][:_MOST_RATIOS]:
        _say(describe_ratio(row))


def print_enrichment(result: "Enrichment", settings: Enrich) -> None:
    """Print the curves and, last, the verdicts."""
    tables = {name: frame.to_dict("records") for name, frame in result.tables.items()}
    effects = result.effects
    tables |= {"curves": effects.curves, "headlines": effects.headlines}
    _say(
        f"{duration(settings.horizon)} from {BASELINES[effects.baseline]}; {100 * settings.slowing:g}% "
        f"slowing, {100 * settings.power:g}% power; "
        f"{describe_trial(settings, settings.design, own_loss=True)}."
        + ("" if settings.allocation == 1 else " Sizes per arm are the control arm's.")
    )
    for outcome in effects.outcomes:
        _print_outcome(outcome, tables, find_design(settings.design))
    if result.protocols:
        print()
        _say("A paragraph for the protocol of each trial below is in protocol.csv and report.html.")
    for row in tables["summary"]:
        print()
        _say(row["statement"])


def command(
    scores: Annotated[str, Parameter(help="Table of baseline markers; may be the visits table itself.")],
    visits: Annotated[str, Parameter(help="Table of visits, or of times to an event.")],
    /,
    *,
    out: Annotated[str, Parameter(help="Folder for the results.")],
    settings: Annotated[Enrich, FLAT],
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find whom to enrol, and how many."""
    from distmarker.workflows.enrich import enrich

    result = enrich(scores, visits, out, settings, overwrite=overwrite)
    if json:
        print_json(result.to_json())
    else:
        print_enrichment(result, settings)
    for note in result.effects.notes:
        logging.getLogger("distmarker").warning("Note: %s", note)
