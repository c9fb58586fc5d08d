"""The part of a page that describes the scans and their quality control."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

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


def quality_part(cohort: Cohort, settings: Mapping[str, Any], identify: bool = False) -> Part:
    """From a stored cohort and its ingest's settings. `identify` names and shows the flagged scans."""
    modalities = [_modality(cohort, name, identify) for name in cohort.modalities]
    subjects, smooth = len(set(cohort.subjects)), cohort.preparation.get("smooth")
    scans = in_words(
        f"{each['scans']:,} {each['name']} scans of {each['voxels']:,} voxels" for each in modalities
    )
    methods = sentences(
        f"The cohort held {subjects:,} subjects, with {scans}, all registered beforehand.",
        "resample" in cohort.preparation and "Scans were resampled trilinearly to a common grid.",
        smooth and f"They were smoothed by a Gaussian of {smooth:g} mm full width at half maximum.",
        "Quality control flagged outliers in level, missing voxels and correlation with the cohort's mean "
        "scan, and excluded none.",
    )
    content = {"modalities": modalities, "subjects": subjects, "identify": identify}
    return Part("quality", "Quality control", methods, content, {"Scans": settings}, "", _left_out(cohort))
