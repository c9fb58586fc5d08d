"""The page at every slowing and power on offer, worked out here so that the browser only looks it up."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from distmarker.report.size_chart import size_chart
from distmarker.settings.trials import Enrich
from distmarker.trials.effects import Effects
from distmarker.trials.sizes import size_tables
from distmarker.trials.table_wording import EXTRA_COLUMNS, describe_marker, extra_columns
from distmarker.trials.wording import count, describe_trial, duration, in_arm, whom

SLOWINGS = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5)
POWERS = (0.8, 0.85, 0.9, 0.95)
_NO_PRICES = {"cost_screen": None, "cost_participant": None}

State = dict[str, Any]


def planned_trial(trial: Enrich) -> str:
    """The assumptions that go beside every size, to follow "a trial of"."""
    return (
        f"{duration(trial.horizon)} with {100 * trial.power:g}% power to detect {100 * trial.slowing:g}% "
        f"slowing ({describe_trial(trial, trial.design, own_loss=True)})"
    )


def _correction(pair: Mapping[str, Any], row: Mapping[str, Any], trial: Enrich) -> str:
    """For the advised rule's own row of the curve: what allowing for its choice did to its size."""
    if not row["bounds"] or row["rule"] != pair["rule"]:
        return ""
    if pair["direction_from"] == "fixed":
        return "This rule was fixed in advance, so there is no choice to correct for."
    plain, corrected = row["n_per_arm"], pair["n_per_arm"]
    change = (
        f"nil: the size is {in_arm(plain, trial)} either way"
        if corrected == plain
        else f"{corrected - plain:+,.0f}: from {count(plain)} to {in_arm(corrected, trial)}"
    )
    return f"This is the advised cut-off. The correction for having chosen it is {change}."


def _state(effects: Effects, trial: Enrich) -> State:
    """All that the templates show of one trial. `pairs` has an entry per marker and outcome."""
    tables = {name: frame.to_dict("records") for name, frame in vars(size_tables(effects, trial)).items()}
    curves: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row, saved in zip(tables["enrichment"], effects.curves, strict=True):
        curves.setdefault((row["marker"], row["outcome"]), []).append(row | {"bounds": saved["rule"]})
    pairs = []
    for row, head, check in zip(tables["summary"], effects.headlines, effects.checks, strict=True):
        curve = curves[row["marker"], row["outcome"]]
        shown = {
            "curve": curve,
            "bounds": next(own["bounds"] for own in curve if own["rule"] == row["rule"]),
            "caption": describe_marker(head, check),
            "extras": {name: EXTRA_COLUMNS[name] for name in extra_columns(curve) if name != "cost"},
        }
        pairs.append(row | shown)
    by_outcome = {own["outcome"]: [p for p in pairs if p["outcome"] == own["outcome"]] for own in pairs}
    return {
        "settings": trial,
        "trial": planned_trial(trial),
        "pairs": pairs,
        "charts": {outcome: size_chart(own) for outcome, own in by_outcome.items()},
        "windows": tables["windows"],
        "ratios": [row for row in tables["ratios"] if row["share"] == 0.5],
    }


def page_states(effects: Effects, settings: Enrich) -> dict[tuple[float, float], State]:
    """By slowing and power, those of the run included."""
    slowings, powers = sorted({*SLOWINGS, settings.slowing}), sorted({*POWERS, settings.power})
    return {
        (slowing, power): _state(effects, settings.model_copy(update={"slowing": slowing, "power": power}))
        for slowing, power in product(slowings, powers)
    }


def _sizes(row: Mapping[str, Any]) -> dict[str, int | None]:
    """None where there is no size. `scanned` counts those who are screened with the marker."""
    names = {"arm": "n_per_arm", "total": "n_total", "screened": "screened", "scanned": "scanned"}
    return {key: int(row[name]) if math.isfinite(row[name]) else None for key, name in names.items()}


def _cutoff(pair: Mapping[str, Any], row: Mapping[str, Any], trial: Enrich) -> dict[str, Any]:
    interval = f"The size's 95% interval is {count(row['n_low'])} to {count(row['n_high'])}. "
    return _sizes(row) | {
        "keep": row["keep"],
        "unreliable": bool(row["bounds"] and row["few_changed"]),
        "label": f"{whom(row['bounds'])} ({row['keep']:.0%})" if row["bounds"] else "Everyone",
        "statement": interval * math.isfinite(row["n_per_arm"]) + (row["note"] and f"Note: {row['note']}."),
        "correction": _correction(pair, row, trial),
    }


def lookup(effects: Effects, state: State) -> dict[str, Any]:
    """What controls.js reads of a state. Each pair's `cutoffs` start with everyone."""
    trial = state["settings"]
    unpriced = [pair["statement"] for pair in state["pairs"]]
    # A statement may quote costs, which hold only at the run's prices.
    if trial.cost_screen is not None and trial.objective == "size":
        unpriced = list(size_tables(effects, trial.model_copy(update=_NO_PRICES)).summary["statement"])
    pairs = [
        {name: pair[name] for name in ("marker", "outcome", "demonstrated", "statement")}
        | {"unpriced": statement, "advised": _sizes(pair)}
        | {"cutoffs": [_cutoff(pair, row, trial) for row in pair["curve"]]}
        for pair, statement in zip(state["pairs"], unpriced, strict=True)
    ]
    return {"trial": state["trial"], "pairs": pairs}
