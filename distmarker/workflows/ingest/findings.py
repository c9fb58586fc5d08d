"""Tells the user what quality control found: as notices, a table and contact sheets."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from distmarker.errors import listing
from distmarker.inputs.tables import csv_bytes
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.cohort_view import array_names
from distmarker.store.folder import Arrays

log = logging.getLogger("distmarker")


def quality_table(cohort: Cohort) -> pd.DataFrame:
    """One row per stored scan: its key, modality and measures, and the scan that it duplicates."""
    frames = []
    for name, modality in cohort.modalities.items():
        assert modality.quality is not None and modality.originals is not None
        keys = pd.DataFrame({"subject": cohort.subjects, "session": cohort.sessions, "modality": name})
        copies = ["" if first == row else cohort.label(first) for row, first in enumerate(modality.originals)]
        frames.append(keys.join(modality.quality).assign(duplicate_of=copies)[modality.present])
    return pd.concat(frames, ignore_index=True).astype({"not_finite": int})


def finding_files(cohort: Cohort, previews: Mapping[str, Arrays]) -> dict[str, bytes]:
    """`quality.csv`, and a contact sheet for each modality that has outliers."""
    files = {"quality.csv": csv_bytes(quality_table(cohort))}
    labels = [cohort.label(row) for row in range(len(cohort))]
    for name in {outlier["modality"] for outlier in cohort.outliers()}:
        # Matplotlib loads only when there is something to draw.
        from distmarker.report.figures import png_bytes
        from distmarker.report.qc_figures import contact_sheet

        figure = contact_sheet(cohort.modalities[name], previews[name]["thumbnails"], labels)
        files[_sheet(cohort, name)] = png_bytes(figure)
    return files


def _sheet(cohort: Cohort, name: str) -> str:
    return f"outliers-{array_names(cohort.modalities)[name]}.png"


def _announce_one(cohort: Cohort, name: str, modality: Modality) -> None:
    assert cohort.folder is not None and modality.quality is not None and modality.originals is not None
    quality = modality.quality
    if absent := [cohort.label(row) for row in np.flatnonzero(~modality.present).tolist()]:
        log.info("%s: rows without a scan are kept (%d): %s.", name, len(absent), listing(absent))
    if holed := int((quality["not_finite"] > 0).sum()):
        log.info(
            "%s: NaN or infinite voxels, in %d of the scans, are stored as 0 and counted in quality.csv.",
            name,
            holed,
        )
    odd = [
        f"{cohort.label(row)} ({flags})"
        for row, flags in enumerate(quality["flags"])
        if flags not in ("", "duplicate")
    ]
    if odd:
        sheet = cohort.folder.address(_sheet(cohort, name))
        log.warning("%s: outliers are kept (%d): %s. See %s.", name, len(odd), listing(odd, 24), sheet)
    pairs = [
        f"{cohort.label(i)} = {cohort.label(row)}" for row, i in enumerate(modality.originals) if i != row
    ]
    if pairs:
        log.warning(
            "%s: the same scan is stored twice: %s. Check the IDs of these duplicates.",
            name,
            listing(pairs, 24),
        )


def announce(cohort: Cohort) -> None:
    """Log what a published cohort's user should look at."""
    for entry in cohort.excluded:
        log.warning("Excluded %s, %s: %s", entry["subject"], entry["modality"], entry["reason"])
    for name, modality in cohort.modalities.items():
        _announce_one(cohort, name, modality)
