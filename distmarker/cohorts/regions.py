"""Measures each region of an atlas in every scan of a cohort."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from distmarker.cluster import Runner, open_runner
from distmarker.cohorts.labels import subject_table
from distmarker.errors import UserError, listing
from distmarker.inputs.masks import read_atlas
from distmarker.inputs.region_names import read_region_names
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import RegionSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.folder import Location
from distmarker.store.matrix import Voxels

log = logging.getLogger("distmarker")

MAX_REGIONS = 5000
_ROWS = 512
_ON_THREADS = 2**32


def _sums(values: Voxels, task: tuple[np.ndarray, int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The regions met in one slab of columns, and each row's float64 sum over each."""
    rows, first, regions = task
    columns = np.flatnonzero(regions >= 0)
    columns = columns[np.argsort(regions[columns], kind="stable")]
    met, starts = np.unique(regions[columns], return_index=True)
    return met, np.add.reduceat(values.read(rows, first + columns), starts, axis=1, dtype=np.float64)


def _measure(runner: Runner, name: str, modality: Modality, atlas: np.ndarray, measure: str) -> pd.DataFrame:
    """Rows by atlas labels. With a mask, a region is its part inside the mask."""
    assert modality.grid is not None
    stored = atlas[modality.voxels]
    counted = stored if modality.masked else atlas  # Unstored foreground is 0, and counts toward a mean.
    labels, sizes = np.unique(counted[counted != 0], return_counts=True)
    if not stored.any():
        raise UserError(f"No region of the atlas overlaps the stored voxels of {name}.")
    if len(labels) > MAX_REGIONS:
        raise UserError(f"The atlas has {len(labels):,} labels; the limit is {MAX_REGIONS:,}. Is it a scan?")
    if cut := np.setdiff1d(atlas[atlas != 0], labels).tolist():
        log.warning("%s: regions outside the mask are left out (%d): %s.", name, len(cut), listing(cut))
    if outside := np.count_nonzero(atlas) - sizes.sum():
        log.info("%s: %d of the atlas's voxels lie outside the mask, and are not measured.", name, outside)

    regions = np.where(stored != 0, np.searchsorted(labels, stored), -1).astype(np.int16)
    present, width = np.flatnonzero(modality.present), modality.values.chunks[1]
    tasks = [
        (present[start : start + _ROWS], first, regions[first : first + width])
        for start in range(0, len(present), _ROWS)
        for first in range(0, len(regions), width)
        if regions[first : first + width].max() >= 0
    ]
    runner.require("Measuring regions", min(_ROWS, len(present)) * (4 * width + 8 * len(labels)) + 2**23)
    totals = np.full((len(modality.present), len(labels)), np.nan)
    totals[present] = 0
    results = runner.map(partial(_sums, modality.values), tasks, label=f"Measuring {name}")
    for (rows, _, _), (met, sums) in zip(tasks, results, strict=True):
        totals[np.ix_(rows, met)] += sums
    voxel_mm3 = abs(np.linalg.det(modality.grid.affine[:3, :3]))
    return pd.DataFrame(totals / sizes if measure == "mean" else totals * voxel_mm3, columns=labels)


def _leading_columns(cohort: Cohort, columns: tuple[str, ...]) -> pd.DataFrame:
    """The keys, and only the columns asked for: `onset fit` takes every numeric column as a feature."""
    table = subject_table(cohort)
    # Under these names, as in scores, `onset fit` keeps a subject's scans together and `enrich` knows a
    # later scan from the baseline one.
    session = {"session": cohort.sessions} if cohort.session_column else {}
    keys = pd.DataFrame({"subject": cohort.subjects, **session})
    copied = [name for name in dict.fromkeys(map(table.find, columns)) if name not in keys]
    return keys.join(table.frame[copied])


def measure_regions(
    cohort: Cohort, atlas: Location, names: Any, settings: RegionSettings, compute: Compute | Runner | None
) -> pd.DataFrame:
    """The cohort's keys, the columns asked for, and a column per modality and region."""
    asked = [cohort.modality(name) for name in settings.modality]
    chosen = {name: m for name, m in cohort.modalities.items() if m in asked or (not asked and m.grid)}
    if not chosen or not all(modality.grid for modality in chosen.values()):
        raise UserError("Regions are measured in scans, not in features. Ingest scans with --image.")
    frames = [_leading_columns(cohort, settings.column)]
    size = sum(len(cohort) * len(modality.voxels) for modality in chosen.values())
    with open_runner(compute, small=size < _ON_THREADS) as runner:
        runner.expect(str(cohort.folder))
        for name, modality in chosen.items():
            assert modality.grid is not None
            labels = read_atlas(atlas, modality.grid)
            words = {} if names is None else read_region_names(names, labels)
            frame = _measure(runner, name, modality, labels, settings.measure)
            if names is not None and (unnamed := [label for label in frame.columns if label not in words]):
                log.warning(
                    "%s: regions without a name keep their numbers (%d): %s.",
                    name,
                    len(unnamed),
                    listing(unnamed),
                )
            frames.append(
                frame.set_axis([f"{name}_{words.get(label, label)}" for label in frame.columns], axis=1)
            )
    table = pd.concat(frames, axis=1)
    if table.columns.has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()])
        raise UserError(
            f"The table would have two columns named {twice}. Give the regions other names with --names."
        )
    return table
