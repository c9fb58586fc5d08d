"""How markers were built, in words, from their settings."""

from collections.abc import Collection, Mapping
from typing import Any

from distmarker.markers.method import METHODS, find_method
from distmarker.report.part import in_words, sentences
from distmarker.settings.conditions import Condition
from distmarker.settings.markers import DEMOGRAPHICS


def training_scans(record: Mapping[str, Any]) -> str:
    """The scans of a marker's or a validation's record, as in "50 CN and 50 AD scans"."""
    settings = record["settings"]
    if settings.get("target"):
        return f"{record['scans']:,} scans"
    return f"{record['controls']:,} {settings['control']} and {record['cases']:,} {settings['case']} scans"


def _task(settings: Mapping[str, Any]) -> str:
    if settings.get("target"):
        return f"predict {settings['target']}"
    classes = (Condition.of_label(settings["label"], settings[key]) for key in ("control", "case"))
    control, case = (str(each) if each.is_bound else each.value for each in classes)
    return f"tell {control} (score 1) from {case} (score 0)"


def _preparation(settings: Mapping[str, Any]) -> str:
    scaling = {
        "auto": "Each scan was divided by its overall level, which was kept as a feature only if it "
        "followed the target in the training scans.",
        "global": "Each scan was divided by its overall level.",
        "none": "Scans were not rescaled.",
    }[settings["scaling"]]
    return sentences(
        f"Markers learned to {_task(settings)}"
        + (f", in scans with {in_words(settings['where'])}." if settings.get("where") else "."),
        "Each scan was divided by its mean in a reference region." if settings["reference"] else scaling,
        settings["adjust"]
        and f"Voxels were adjusted for {in_words(settings['adjust'])}, on training scans only.",
    )


def marker_methods(settings: Mapping[str, Mapping[str, Any]], without: Collection[str] = ()) -> str:
    """The paragraph for the methods in `settings`, less those that the page describes elsewhere."""
    new = {method: own for method, own in settings.items() if method not in without}
    described = [find_method(name).explain(new[name]) for name in METHODS if name in new]
    prepared = set(without) - {DEMOGRAPHICS}
    return sentences(not prepared and _preparation(next(iter(settings.values()))), *described)
