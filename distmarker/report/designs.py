"""Every answer that the page's controls can show, worked out here so that the browser only looks it up."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from distmarker.settings.trials import Sizing
from distmarker.trials.effects import Effects
from distmarker.trials.sizes import SizeTables, size_tables
from distmarker.trials.wording import count, whom

SLOWINGS = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5)
POWERS = (0.8, 0.85, 0.9, 0.95)


def _sizes(row: Mapping[str, Any]) -> list[float | None]:
    """Per arm, in all, screened, and screened with the marker; None where there is no size."""
    names = ("n_per_arm", "n_total", "screened", "scanned")
    return [int(row[name]) if math.isfinite(row[name]) else None for name in names]


def _interval(row: Mapping[str, Any]) -> str:
    return f"{count(row['n_low'])} to {count(row['n_high'])}" if math.isfinite(row["n_per_arm"]) else ""


def _cutoff(row: Mapping[str, Any]) -> dict[str, str]:
    label = f"{whom(row['bounds'])} ({row['keep']:.0%})" if row["bounds"] else "Everyone"
    return {"label": label, "note": row["note"]}


def curve_rows(effects: Effects, tables: SizeTables) -> dict[tuple[str, str], list[dict[str, Any]]]:
    """The rows of enrichment.csv, each with its rule's `bounds`, by marker and outcome."""
    curves: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row, saved in zip(tables.enrichment.to_dict("records"), effects.curves, strict=True):
        curves.setdefault((row["marker"], row["outcome"]), []).append(row | {"bounds": saved["rule"]})
    return curves


def designs(effects: Effects, sizing: Sizing) -> dict[str, Any]:
    """What controls.js reads.

    `pairs` has one entry per marker and outcome. Its `cutoffs` start with everyone, and its `designs` run
    over the powers within each slowing.
    """
    slowings, powers = sorted({*SLOWINGS, sizing.slowing}), sorted({*POWERS, sizing.power})
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    for slowing, power in product(slowings, powers):
        tables = size_tables(effects, sizing.model_copy(update={"slowing": slowing, "power": power}))
        curves = curve_rows(effects, tables)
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
