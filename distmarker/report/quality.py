"""The part of a page that describes the scans and their quality control."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from distmarker.cohorts.quality.measures import is_sparse
from distmarker.cohorts.quality.outlines import TOLERANCE_MM, unregistered
from distmarker.inputs.people import people
from distmarker.report.figures import png_bytes
from distmarker.report.part import LeftOut, Part, Picture, in_words, sentences
from distmarker.report.qc_figures import contact_sheet, quality_figure
from distmarker.store.cohort import Cohort


def _left_out(cohort: Cohort) -> list[LeftOut]:
    # An exclusion's own reason names the file, so only the count is given.
    unusable = Counter(entry["modality"] for entry in cohort.excluded)
    rows = [
        ("rows", len(cohort.unmatched.get("rows", [])), "with no matching file"),
        ("files", len(cohort.unmatched.get("files", [])), "with no row in the subject table"),
        *(
            ("scans", n, f"of {name} that were missing, unreadable or off the grid")
            for name, n in unusable.items()
        ),
    ]
    return [LeftOut("Reading scans", number, unit, reason) for unit, number, reason in rows if number]


def _modality(cohort: Cohort, name: str, identify: bool) -> dict[str, Any]:
    modality = cohort.modalities[name]
    flagged = [entry for entry in cohort.outliers() if entry["modality"] == name]
    facts = {
        "name": name,
        "scans": int(modality.present.sum()),
        "voxels": len(modality.voxels),
        "spacing": " × ".join(f"{size:.3g}" for size in modality.grid.spacing) if modality.grid else "–",
        "flags": Counter(flag for entry in flagged for flag in entry["flags"].split("; ")),
        "figure": Picture.of(png_bytes(quality_figure(modality))),
    }
    if not (identify and flagged):
        return facts | {"outliers": [], "sheet": None}
    labels = [cohort.label(row) for row in range(len(cohort))]
    sheet = contact_sheet(modality, cohort.previews(name)["thumbnails"], labels)
    return facts | {"outliers": flagged, "sheet": Picture.of(png_bytes(sheet))}


def _registration(name: str, quality: pd.DataFrame) -> str:
    """What was checked of a modality's registration, and no more."""
    displacement = quality.reindex(columns=["displacement"])["displacement"].dropna().to_numpy(float)
    if not len(displacement):
        return f"The registration of the {name} scans was not checked."
    within = f"{(displacement <= TOLERANCE_MM).sum():,} of {quality['level'].count():,} {name} scans"
    stated = "; they were stated to be registered nonetheless" if unregistered(displacement) else ""
    return f"The outlines of {within} lay within {TOLERANCE_MM:g} mm of the median outline{stated}."


def _scan_methods(cohort: Cohort) -> list[Any]:
    smooth, resample = cohort.preparation.get("smooth"), cohort.preparation.get("resample")
    how = "by averaging, or trilinearly where it was no coarser" if resample == "average" else "trilinearly"
    quality = {name: each.quality for name, each in cohort.modalities.items() if each.quality is not None}
    sparse = [name for name, table in quality.items() if is_sparse(table["missing"])]
    dense = [name for name in quality if name not in sparse]
    return [
        resample and f"Scans were resampled to a common grid {how}.",
        smooth and f"They were smoothed by a Gaussian of {smooth:g} mm full width at half maximum.",
        *(_registration(name, table) for name, table in quality.items()),
        dense
        and f"Quality control of the {in_words(dense)} scans flagged duplicates and outliers in level, "
        "missing voxels and correlation with the cohort's mean scan, and excluded none.",
        sparse
        and f"The sparse {in_words(sparse)} maps were checked for duplicates and gross errors of scale.",
    ]


def quality_part(cohort: Cohort, settings: Mapping[str, Any], identify: bool = False) -> Part:
    """From a stored cohort and its ingest's settings. `identify` names and shows the flagged scans."""
    stored = cohort.modalities.items()
    modalities = [_modality(cohort, name, identify) for name, each in stored if not each.features]
    features = [{"name": name, **each.describe()} for name, each in stored if each.features]
    held = [f"{each['scans']:,} {each['name']} scans of {each['voxels']:,} voxels" for each in modalities]
    held += [f"{each['rows']:,} rows of {each['features']:,} {each['name']} features" for each in features]
    subjects = len(set(people(cohort.subjects)))
    methods = sentences(
        f"The cohort held {subjects:,} subjects, with {in_words(held)}.", *_scan_methods(cohort)
    )
    content = {"modalities": modalities, "features": features, "subjects": subjects, "identify": identify}
    return Part("quality", "Quality control", methods, content, {"Scans": settings}, "", _left_out(cohort))
