"""The part of a page that compares markers with baselines."""

from collections.abc import Mapping
from typing import Any

from distmarker.report import validation_figures as figures
from distmarker.report.marker_methods import marker_methods, training_scans
from distmarker.report.part import LeftOut, Part, Rows, in_words, method_name, sentences

TABLES = ("metrics", "differences", "roc", "calibration", "groups", "sites")
"""The saved tables that the part reads. None of them names a subject."""


def _finding(record: Mapping[str, Any], first: Mapping[str, Any], differences: Rows) -> str:
    settings, sides = record["settings"], dict[str, list[str]]()
    for row in differences:
        low, high = row["difference_low"], row["difference_high"]
        side = "better than" if low > 0 else "worse than" if high < 0 else "not clearly different from"
        other = {
            "svm": "a linear SVM",
            "ridge": "a ridge",
            "demographics": f"{in_words(record['demographics'])} alone",
        }
        sides.setdefault(side, []).append(other.get(row["against"], method_name(row["against"])))
    skill, chance = ("r2", 0) if settings.get("target") else ("auc", 0.5)
    value = f"{first[skill]:.2f} (95% interval {first[f'{skill}_low']:.2f} to {first[f'{skill}_high']:.2f}"
    did = (
        f"predicted {settings['target']} with an R² of"
        if settings.get("target")
        else f"told {settings['case']} from {settings['control']} with an AUC of"
    )
    return sentences(
        f"On subjects it had not seen, {method_name(first['method'])} {did} {value}; {chance} is chance and "
        "1 is perfect).",
        not first[f"{skill}_low"] > chance and "That is not clearly better than chance.",
        sides and f"It was {', and '.join(f'{side} {in_words(names)}' for side, names in sides.items())}.",
    )


def _methods(record: Mapping[str, Any]) -> str:
    settings, methods, repeats = record["settings"], record["methods"], record["repeats"]
    times = f"{repeats} repeats of " if repeats > 1 else ""
    design = (
        f"leaving out each of {record['folds']} sites in turn"
        if settings["leave_site_out"]
        else f"{times}stratified {record['folds']}-fold cross-validation"
    )
    kinds = record.get("kinds") or dict.fromkeys(record["modalities"])
    unit = f"subject or {settings['group']}" if settings["group"] else "subject"
    return sentences(
        methods != ["demographics"]
        and marker_methods(dict.fromkeys(methods, settings), kinds, record.get("fused", ())),
        f"Markers were assessed on {training_scans(record)} by {design} (seed {settings['seed']}). "
        "Every step was learned inside the "
        f"training folds, and no {unit} was on both sides of a split.",
        record["demographics"]
        and f"The same folds served for a regression on {in_words(record['demographics'])}.",
        "Intervals come from a bootstrap over subjects, widened because the folds share training data.",
        settings["permutations"] and f"P-values come from {settings['permutations']} shuffles of the labels.",
    )


def scans_left_out(step: str, record: Mapping[str, Any]) -> list[LeftOut]:
    """The scans that a training or a validation did not learn from."""
    return [
        LeftOut(step, number, "scans", f"{'labelled' if reason.startswith('neither') else 'with'} {reason}")
        for reason, number in record["left_out"].items()
    ]


def validation_part(record: Mapping[str, Any], tables: Mapping[str, Rows]) -> Part:
    """From a validation's record and its `TABLES`."""
    metrics, groups = tables["metrics"], tables.get("groups", [])
    first = metrics[0]
    differences = [row for row in tables.get("differences", []) if row["method"] == first["method"]]
    content = {
        "record": record,
        "metrics": metrics,
        "differences": {row["against"]: row for row in differences},
        "roc": figures.roc_lines(tables.get("roc", [])),
        "calibration": figures.calibration_chart(tables["calibration"]),
        "scans": training_scans(record),
        "boxes": figures.score_boxes(groups),
        "variation": figures.variation_bars(groups),
        "sites": [row for row in tables.get("sites", []) if row["method"] == first["method"]],
    }
    return Part(
        "validation",
        "Validation",
        _methods(record),
        content,
        {"Validation": record["settings"]},
        _finding(record, first, [row for row in differences if ":" not in row["against"]]),
        scans_left_out("Validation", record),
    )
