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
from distmarker.trials.wording import DIRECTION_SOURCES, amount, count, describe_ratio, describe_trial, factor

if TYPE_CHECKING:
    from distmarker.workflows.enrich import Enrichment

Row = dict[str, Any]


def _say(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else 10_000
    print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent))


def _curve_line(row: Row) -> list[str]:
    sign = "≤" if row["direction"] == "low" else "≥"
    sized = count(row["n_per_arm"]) != "none"
    return [
        f"{row['keep']:.0%}",
        "all" if row["keep"] == 1 else f"{sign} {row['cutoff']:.6g}",
        f"{row['subjects']}{'*' if row['few_changed'] else ''}",
        f"{amount(row['mean_change'])} ± {amount(row['sd_change'])}",
        count(row["n_per_arm"]),
        f"{count(row['n_low'])} to {count(row['n_high'])}" if sized else row["note"].split(";")[0],
        *(
            count(row[name]) if sized else ""
            for name in ("screened", "cost", "n_without_marker")
            if name in row
        ),
    ]


def _print_outcome(outcome: Row, tables: dict[str, list[Row]], design: str) -> None:
    rows = {
        name: [row for row in table if row["outcome"] == outcome["outcome"]] for name, table in tables.items()
    }
    worse = f"Worse is {outcome['worse']} ({DIRECTION_SOURCES[outcome['worse_from']]})."
    print()
    _say(
        f"{outcome['outcome']}: {outcome['subjects']} subjects analysed, {outcome['left_out']} left out. "
        + ("Converting is worse." if find_design(design).of_events else worse)
    )
    for excluded in rows["exclusions"]:
        means = [
            f"{row['variable']} {amount(row['mean'])} against {amount(row['kept_mean'])}"
            for row in rows["left_out"]
            if row["reason"] == excluded["reason"]
        ]
        beside = f" (mean {'; '.join(means)} in those kept)" if means else ""
        _say(f"{excluded['subjects']} {excluded['reason']}{beside}", "  ")
    if len(rows["windows"]) > 1:
        sizes = [f"{row['window']:g} months, {count(row['n_per_arm'])}" for row in rows["windows"]]
        _say(f"Unenriched size per arm, by window: {'; '.join(sizes)}.", "  ")
    for summary, check in zip(rows["summary"], rows["checks"], strict=True):
        curve = [row for row in rows["enrichment"] if row["marker"] == summary["marker"]]
        print()
        _say(
            f"{summary['marker']}, keeping {summary['direction']} values "
            f"({DIRECTION_SOURCES[summary['direction_from']]}). Correlation with change "
            f"{factor(check['correlation'])}; coefficient of variation {factor(check['cv'])}."
        )
        change = find_design(design).quantity
        extras = [
            title
            for name, title in (("cost", "Cost"), ("n_without_marker", "Without marker"))
            if name in curve[0]
        ]
        header = [
            "Keep",
            "Cut-off",
            "Subjects",
            f"{change} ± SD",
            "Per arm",
            "95% interval",
            "Screened",
            *extras,
        ]
        print_table(header, map(_curve_line, curve))
    if any(row["few_changed"] for row in rows["enrichment"]):
        _say("* Fewer than 30 subjects changed.")
    for row in rows["ratios"]:
        if row["share"] == 0.5:
            _say(describe_ratio(row))


def print_enrichment(result: "Enrichment", settings: Enrich) -> None:
    """Print the curves and, last, the verdicts."""
    tables = {name: frame.to_dict("records") for name, frame in result.tables.items()}
    baseline = "time 0" if result.effects.baseline == "zero" else "each subject's first visit"
    _say(
        f"{settings.horizon:g} months from {baseline}; {100 * settings.slowing:g}% slowing, "
        f"{100 * settings.power:g}% power; {describe_trial(settings, settings.design)}."
        + ("" if settings.allocation == 1 else " Sizes per arm are the control arm's.")
    )
    for outcome in result.effects.outcomes:
        _print_outcome(outcome, tables, settings.design)
    for row in tables["summary"]:
        print()
        _say(row["statement"])


def command(
    scores: Annotated[str, Parameter(help="Table of baseline markers; may be the visits table itself.")],
    visits: Annotated[str, Parameter(help="Table with one row per subject and visit.")],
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
