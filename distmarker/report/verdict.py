"""What a validation found, in a few sentences. On several sites it rests on comparisons within them."""

import math
from collections.abc import Mapping
from typing import Any

from distmarker.markers.validation.tables import WITHIN
from distmarker.report.part import Rows, in_words, method_name, sentences
from distmarker.settings.markers import DEMOGRAPHICS, SITE


def _with_interval(row: Mapping[str, Any], key: str) -> str:
    return f"{row[key]:.2f} (95% interval {row[f'{key}_low']:.2f} to {row[f'{key}_high']:.2f}"


def _comparisons(record: Mapping[str, Any], differences: Rows, prefix: str) -> str:
    others = {
        "svm": "a linear SVM",
        "ridge": "a ridge",
        DEMOGRAPHICS: f"{in_words(record['demographics'])} alone",
    }
    sides: dict[str, list[str]] = {}
    for row in differences:
        low, high = row[f"{prefix}difference_low"], row[f"{prefix}difference_high"]
        side = "better than" if low > 0 else "worse than" if high < 0 else "not clearly different from"
        sides.setdefault(side, []).append(others.get(row["against"], method_name(row["against"])))
    listed = ", and ".join(f"{side} {in_words(names)}" for side, names in sides.items())
    return listed and f"{'Within sites it' if prefix else 'It'} was {listed}."


def verdict(record: Mapping[str, Any], metrics: Rows, differences: Rows) -> str:
    """About the first method, from a validation's record and two of its tables."""
    settings, first = record["settings"], metrics[0]
    skill, title, chance = ("r2", "R²", 0) if settings.get("target") else ("auc", "AUC", 0.5)
    did = (
        f"predicted {settings['target']}"
        if settings.get("target")
        else f"told {settings['case']} from {settings['control']}"
    )
    prefix, name = WITHIN * (WITHIN + skill in first), method_name(first["method"])
    site_alone = next((row[skill] for row in metrics if row["method"] == SITE), math.nan)
    across = (
        prefix
        and not settings["leave_site_out"]
        and f"Across sites its {title} was {first[skill]:.2f}, where the site alone gave {site_alone:.2f}."
    )
    if not math.isfinite(first[prefix + skill]):
        target = settings.get("target") or settings["label"]
        return sentences(
            f"No scans of one site and fold differ in {target}, so {name} cannot be told from a marker of "
            "the site: this is no evidence of a marker.",
            across,
        )
    clear = first[f"{prefix}{skill}_low"] > chance
    rivals = [
        row
        for row in differences
        if row["method"] == first["method"] and ":" not in row["against"] and row["against"] != SITE
    ]
    return sentences(
        f"On subjects it had not seen, {name} {did}{' within sites' * bool(prefix)} with an {title} of "
        f"{_with_interval(first, prefix + skill)}; {chance} is chance and 1 is perfect).",
        not clear
        and f"That is not clearly better than chance{', so it is no evidence of a marker' * bool(prefix)}.",
        across,
        (clear or not prefix) and _comparisons(record, rivals, prefix),
    )
