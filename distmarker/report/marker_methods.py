"""How markers were built, in words, from their settings."""

from collections.abc import Collection, Mapping
from typing import Any

from distmarker.markers.method import METHODS, find_method
from distmarker.markers.preparation.kinds import Kind, stored_kind
from distmarker.markers.preparation.steps import CLIP
from distmarker.markers.sites import LEAST_REFERENCE, LEAST_SUBJECTS
from distmarker.report.part import in_words, method_name, sentences
from distmarker.settings.conditions import Condition
from distmarker.settings.markers import DEMOGRAPHICS, SITE

_SCALINGS: dict[str, str] = {
    Kind.SPARSE: "each map was divided by the square root of its volume, whose logarithm was a feature",
    Kind.FEATURES: f"each feature was standardised on the training subjects and bounded at {CLIP:g} SDs, and "
    "gaps were filled with its training mean",
    Kind.CONNECTOME: "each correlation matrix was replaced by its square root",
    Kind.UNSCALED: "values were not rescaled",
}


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


def _scaling(settings: Mapping[str, Any], kind: str) -> str:
    if kind != Kind.INTENSITY:
        return _SCALINGS[kind]
    if settings["reference"]:
        return "each scan was divided by its mean in a reference region"
    kept = ", which was kept as a feature only if it followed the target in the training scans"
    return "each scan was divided by its overall level" + kept * (settings["scaling"] == "auto")


def _preparation(settings: Mapping[str, Any], kinds: Mapping[str, str | None]) -> str:
    by_kind: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        by_kind.setdefault(stored_kind(kind, settings["scaling"]), []).append(name)
    return sentences(
        f"Markers learned to {_task(settings)}"
        + (f", in scans with {in_words(settings['where'])}." if settings.get("where") else "."),
        *(f"For {in_words(names)}, {_scaling(settings, kind)}." for kind, names in by_kind.items()),
        settings.get("harmonise")
        and any(kind != Kind.SPARSE for kind in by_kind)
        and f"Sites with {LEAST_SUBJECTS} or more training subjects were harmonised by ComBat "
        "(Johnson et al. 2007), which saw no labels"
        + (", except in the sparse maps." if Kind.SPARSE in by_kind else "."),
        settings.get("harmonise")
        and settings.get("leave_site_out")
        and f"A site that was left out was harmonised from its own scans, if it had {LEAST_REFERENCE}.",
        settings["adjust"]
        and f"Voxels were adjusted for {in_words(settings['adjust'])}, on training scans only.",
    )


def marker_methods(
    settings: Mapping[str, Mapping[str, Any]],
    kinds: Mapping[str, str | None],
    fused: Collection[str],
    without: Collection[str] = (),
) -> str:
    """The paragraph for the methods in `settings`, less those that the page describes elsewhere.

    `kinds` says how each modality was prepared, and `fused` which methods had a marker for each.
    """
    new = [name for name in METHODS if name in settings and name not in without]
    stacked = [method_name(name) for name in new if name in fused]
    return sentences(
        not set(without) - {DEMOGRAPHICS, SITE} and _preparation(next(iter(settings.values())), kinds),
        *(find_method(name).explain(settings[name]) for name in new),
        stacked
        and f"With {in_words(stacked)}, each modality had its own marker, and those that followed the target "
        "out of fold were combined by a regression with no negative weight.",
    )
