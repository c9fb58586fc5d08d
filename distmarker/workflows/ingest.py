"""`ingest`: reads scans and features into a cohort, or adds to one."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from typing import Any

import pandas as pd

from distmarker.cluster import Runner, open_runner, stays_here
from distmarker.cluster.plan import Plan
from distmarker.cohorts.ingest import costs
from distmarker.cohorts.ingest.job import Job, prepare
from distmarker.cohorts.ingest.problems import refusal
from distmarker.cohorts.ingest.staging import stage_cohort
from distmarker.cohorts.quality.notices import announce, sheet_name
from distmarker.errors import UserError
from distmarker.inputs.tables import csv_bytes
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import QUALITY, Cohort
from distmarker.store.cohort_view import modality_entries
from distmarker.store.cohort_writer import publish_cohort
from distmarker.store.folder import Arrays, Location
from distmarker.store.output import open_output
from distmarker.store.record import read_record


def quality_table(cohort: Cohort) -> pd.DataFrame:
    """One row per stored scan: its key, modality and measures, and the scan that it duplicates."""
    frames = []
    for name, modality in cohort.modalities.items():
        if modality.quality is None or modality.originals is None:
            continue
        keys = pd.DataFrame({"subject": cohort.subjects, "session": cohort.sessions, "modality": name})
        copies = ["" if first == row else cohort.label(first) for row, first in enumerate(modality.originals)]
        frames.append(keys.join(modality.quality).assign(duplicate_of=copies)[modality.present])
    if not frames:
        return pd.DataFrame(columns=["subject", "session", "modality", *QUALITY, "duplicate_of"])
    return pd.concat(frames, ignore_index=True).astype({"not_finite": int})


def _files_for_people(cohort: Cohort, previews: Mapping[str, Arrays]) -> dict[str, bytes]:
    """`quality.csv`, and a contact sheet for each modality that has outliers."""
    files = {"quality.csv": csv_bytes(quality_table(cohort))} if previews else {}
    labels = [cohort.label(row) for row in range(len(cohort))]
    for name in {outlier["modality"] for outlier in cohort.outliers()}:
        # Matplotlib loads only when there is something to draw.
        from distmarker.report.figures import png_bytes
        from distmarker.report.qc_figures import contact_sheet

        figure = contact_sheet(cohort.modalities[name], previews[name]["thumbnails"], labels)
        files[sheet_name(cohort, name)] = png_bytes(figure)
    return files


def plan_ingest(table: Any, out: Location, settings: IngestSettings) -> Plan:
    """What `ingest` would cost. Without a mask, three scans stand in for the cohort's foreground."""
    job = prepare(table, out, settings)
    if job.problems and not settings.exclude_unreadable:
        raise UserError(refusal(job.rows, job.problems))
    return costs.plan(job, {part.name: costs.likely_voxels(part) for part in job.parts})


def _write(
    job: Job, out: Location, settings: IngestSettings, compute: Compute | Runner | None, overwrite: bool
) -> bool:
    """Stage and publish. False if another append has landed since the job was prepared, which outdates it."""
    entries, replacing = [*modality_entries(job.modalities), "outliers-*.png"], overwrite or settings.append
    with open_output(
        out, "cohort", job.fingerprint, overwrite=replacing, inputs=job.inputs, entries=entries
    ) as output:
        if job.base and read_record(out)["index"] != job.base.index:
            return False
        cohort, previews = stage_cohort(job, output, settings, compute)
        details = {"settings": settings.model_dump(mode="json")}
        publish_cohort(output, cohort, previews, _files_for_people(cohort, previews), details, job.base)
    return True


def ingest(
    table: Any,
    out: Location,
    settings: IngestSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Cohort:
    """Read the scans and features of a subject table (a path, a URL or a DataFrame) into the cohort `out`.

    Run again after an interruption or a refusal, it reads only the blocks of scans that it has to.
    """
    if settings.append and overwrite:
        raise UserError("--append adds to a cohort and --overwrite replaces it. Choose one.")
    with ExitStack() as stack:
        # Workers that were asked for start once the table is found sound, and read the headers too.
        start = cache(lambda: stack.enter_context(open_runner(compute)))
        workers = None if stays_here(compute, small=True) else start
        done = False
        while not done:
            job = prepare(table, out, settings, workers)
            done = _write(job, out, settings, workers() if workers and job.parts else compute, overwrite)
    cohort = Cohort.open(out)
    announce(cohort)
    return cohort
