"""The part of a page that compares markers with baselines."""

from collections.abc import Mapping
from typing import Any

from distmarker.report import validation_figures as figures
from distmarker.report.marker_methods import marker_methods, training_scans
from distmarker.report.part import LeftOut, Part, Rows, in_words, sentences
from distmarker.report.sites import by_site, site_finding
from distmarker.report.verdict import verdict
from distmarker.settings.markers import DEMOGRAPHICS, SITE

TABLES = ("metrics", "differences", "roc", "calibration", "groups", "sites")
"""The saved tables that the part reads. None of them names a subject."""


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
        bool(set(methods) - {DEMOGRAPHICS, SITE})
        and marker_methods(dict.fromkeys(methods, settings), kinds, record.get("fused", ())),
        f"Markers were assessed on {training_scans(record)} by {design} (seed {settings['seed']}). "
        "Every step was learned inside the "
        f"training folds, and no {unit} was on both sides of a split.",
        record["demographics"]
        and f"The same folds served for a regression on {in_words(record['demographics'])}.",
        record.get("site")
        and f"Accuracy within sites compares scans of one {record['site']} only, and every subject weighs "
        "the same in it.",
        "Intervals come from a bootstrap over subjects, widened because the folds share training data.",
        settings["permutations"]
        and f"P-values come from {settings['permutations']} shuffles of the labels"
        + (" within sites, and test the accuracy there." if record.get("site") else "."),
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
    first, sites = metrics[0], by_site(tables.get("sites", []))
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
        "sites": sites,
        "site_finding": site_finding(record, sites),
    }
    return Part(
        "validation",
        "Validation",
        _methods(record),
        content,
        {"Validation": record["settings"]},
        verdict(record, metrics, differences),
        scans_left_out("Validation", record),
    )
