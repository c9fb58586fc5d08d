"""Tells the user what quality control found."""

import logging

import numpy as np
import pandas as pd

from distmarker.errors import listing
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.cohort_view import array_names

log = logging.getLogger("distmarker")


def sheet_name(cohort: Cohort, name: str) -> str:
    """The file of a modality's contact sheet."""
    return f"outliers-{array_names(cohort.modalities)[name]}.png"


def _announce_quality(cohort: Cohort, name: str, quality: pd.DataFrame) -> None:
    assert cohort.folder is not None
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
        sheet = cohort.folder.address(sheet_name(cohort, name))
        log.warning("%s: outliers are kept (%d): %s. See %s.", name, len(odd), listing(odd, 24), sheet)


def _announce_one(cohort: Cohort, name: str, modality: Modality) -> None:
    assert modality.originals is not None
    what = "set of features" if modality.features else "scan"
    if absent := [cohort.label(row) for row in np.flatnonzero(~modality.present).tolist()]:
        log.info("%s: rows without a %s are kept (%d): %s.", name, what, len(absent), listing(absent))
    if modality.quality is not None:
        _announce_quality(cohort, name, modality.quality)
    pairs = [
        f"{cohort.label(i)} = {cohort.label(row)}" for row, i in enumerate(modality.originals) if i != row
    ]
    if pairs:
        log.warning(
            "%s: the same %s is stored twice: %s. Check the IDs of these duplicates.",
            name,
            what,
            listing(pairs, 24),
        )


def announce(cohort: Cohort) -> None:
    """Log what a published cohort's user should look at."""
    for entry in cohort.excluded:
        log.warning("Excluded %s, %s: %s", entry["subject"], entry["modality"], entry["reason"])
    for name, modality in cohort.modalities.items():
        _announce_one(cohort, name, modality)
