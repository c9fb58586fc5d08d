"""Every answer that the page's controls can show, worked out here so that the browser only looks it up."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from distmarker.settings.trials import Sizing
from distmarker.trials.effects import Effects
from distmarker.trials.sizes import size_tables
from distmarker.trials.wording import count, rule

SLOWINGS = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5)
POWERS = (0.8, 0.85, 0.9, 0.95)


def _sizes(row: Mapping[str, Any]) -> list[float | None]:
    """Per arm, in all and screened; None where there is no size."""
    return [
        int(row[name]) if math.isfinite(row[name]) else None for name in ("n_per_arm", "n_total", "screened")
    ]


def _interval(row: Mapping[str, Any]) -> str:
    return f"{count(row['n_low'])} to {count(row['n_high'])}" if math.isfinite(row["n_per_arm"]) else ""


def _cutoff(row: Mapping[str, Any]) -> dict[str, str]:
    whom = f"{rule(row['marker'], row['direction'], row['cutoff'])} ({row['keep']:.0%})"
    return {"label": "Everyone" if row["keep"] == 1 else whom, "note": row["note"]}


def designs(effects: Effects, sizing: Sizing) -> dict[str, Any]:
    """What controls.js reads.

    `pairs` has one entry per marker and outcome. Its `cutoffs` start with everyone, and its `designs` run
    over the powers within each slowing.
    """
    slowings, powers = sorted({*SLOWINGS, sizing.slowing}), sorted({*POWERS, sizing.power})
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    for slowing, power in product(slowings, powers):
        tables = size_tables(effects, sizing.model_copy(update={"slowing": slowing, "power": power}))
        curves: dict[tuple[str, str], list] = {}
        for row in tables.enrichment.to_dict("records"):
            curves.setdefault((row["marker"], row["outcome"]), []).append(row)
        for advised in tables.summary.to_dict("records"):
            key = advised["marker"], advised["outcome"]
            if key not in pairs:
                cutoffs = list(map(_cutoff, curves[key]))
                pairs[key] = {"marker": key[0], "outcome": key[1], "cutoffs": cutoffs, "designs": []}
            pairs[key]["designs"].append(
                {
                    "statement": advised["statement"],
                    "advised": _sizes(advised),
                    "cutoffs": [[*_sizes(row), _interval(row)] for row in curves[key]],
                }
            )
    return {"slowings": slowings, "powers": powers, "pairs": list(pairs.values())}
