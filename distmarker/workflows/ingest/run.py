"""Runs an ingest from its checks to the published cohort."""

import logging
import math
from typing import Any

import numpy as np

from distmarker.cluster import Runner, open_runner
from distmarker.cluster.plan import Plan
from distmarker.errors import ResumableError, UserError
from distmarker.inputs.image_files import ImageError
from distmarker.markers.preparation.typicality import sample_columns
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.cohort_view import array_names, modality_entries
from distmarker.store.cohort_writer import publish_cohort
from distmarker.store.folder import Arrays, Location
from distmarker.store.output import Output, open_output
from distmarker.store.record import read_record
from distmarker.workflows.ingest import findings, quality, stages
from distmarker.workflows.ingest.job import Job, Part, prepare, refusal
from distmarker.workflows.ingest.scan import read_scan

log = logging.getLogger("distmarker")

_QUICK = 2**27
"""Voxels that take about a second to read."""
_ON_THREADS = 2**35
"""Inflating and copying release the GIL, so threads do as well as processes on all but the largest jobs."""
_PER_THREAD = 2**15
"""A scan's voxels for each further thread. Reading a smaller scan is mostly parsing, which holds the GIL."""


def _size(job: Job) -> int:
    return sum(len(part.scans) * math.prod(part.recipe.grid.shape) for part in job.parts)


def _plan(job: Job, voxels: dict[str, int]) -> Plan:
    surveys = [stages.survey_stage(part) for part in job.parts if part.mask is None and part.scans]
    writes = [
        stages.write_stage(p, len(job.rows.keys), voxels[p.name]) for p in job.parts if p.name in voxels
    ]
    return Plan((*surveys, *writes))


def _likely_voxels(part: Part) -> int:
    """The size of the mask, or the least that the foreground can be, given a few scans."""
    if part.mask is not None:
        return len(part.mask)
    foreground = np.zeros(part.recipe.grid.shape, bool)
    if part.old:
        foreground.reshape(-1)[part.old.voxels] = True
    for scan in list(part.scans.values())[:3]:
        try:
            foreground |= read_scan(scan.url, part.recipe).values != 0
        except ImageError:
            continue
    return max(1, int(foreground.sum()))


def plan_ingest(table: Any, out: Location, settings: IngestSettings) -> Plan:
    """What `ingest` would cost. Without a mask, three scans stand in for the cohort's foreground."""
    job = prepare(table, out, settings)
    if job.problems and not settings.exclude_unreadable:
        raise UserError(refusal(job.rows, job.problems))
    return _plan(job, {part.name: _likely_voxels(part) for part in job.parts})


def _write(
    runner: Runner, job: Job, part: Part, voxels: np.ndarray, output: Output
) -> tuple[Modality, Arrays] | None:
    """Stage one modality, and return it with its previews; None if it has no scan that can be used."""
    if not len(voxels):
        return None
    rows, array = len(job.rows.keys), array_names(job.rows.files)[part.name]
    old = (part.old, job.base.previews(part.name)) if job.base and part.old else None
    columns = old[1]["columns"] if old else sample_columns(len(voxels))
    folders = output.stage / array, output.scratch / array
    matrix, blocks = stages.write_scans(runner, part, voxels, columns, rows, folders, job.problems)
    found = quality.collect(blocks, matrix.shape, columns, old)
    present = found["digests"] != ""
    if not present.any():
        return None
    stamps = np.full(rows, "", object)
    if part.old and part.old.stamps is not None:
        stamps[: len(part.old.stamps)] = part.old.stamps
    stamps[list(part.scans)] = [scan.stamp for scan in part.scans.values()]
    table, originals = quality.assess(found)
    masked = part.mask is not None
    modality = Modality(
        part.recipe.grid, voxels, present, masked, found["digests"], matrix, originals, table, stamps
    )
    return modality, {"columns": columns, "samples": found["samples"], "thumbnails": found["thumbnails"]}


def _read(runner: Runner, job: Job, output: Output, exclude: bool) -> dict[str, tuple[Modality, Arrays]]:
    """Stage every modality, or refuse with all the scans that cannot be used."""
    runner.expect(
        output.work.url, *(scan.url for part in job.parts for scan in list(part.scans.values())[:1])
    )
    _plan(job, {part.name: 1 if part.mask is None else len(part.mask) for part in job.parts}).check(runner)
    arrays = array_names(job.rows.files)
    voxels = {
        p.name: stages.find_voxels(runner, p, output.scratch / arrays[p.name], job.problems)
        for p in job.parts
    }
    _plan(job, {name: max(1, len(found)) for name, found in voxels.items()}).check(runner)
    written = {}
    for part in job.parts:
        # The survey has tried each scan already, and mending one may move the foreground.
        doomed = part.mask is None and job.problems and not exclude
        if not doomed and (result := _write(runner, job, part, voxels[part.name], output)):
            written[part.name] = result
    if len(written) < len(job.parts) or (job.problems and not exclude):
        raise ResumableError(refusal(job.rows, job.problems))
    return written


def _assemble(job: Job, modalities: dict[str, Modality]) -> Cohort:
    rows = job.rows
    place = {key: row for row, key in enumerate(rows.keys)}
    earlier = {
        (place[e["subject"], e["session"]], e["modality"]): e["reason"]
        for e in (job.base.excluded if job.base else [])
    }
    excluded = [
        {"subject": rows.keys[row][0], "session": rows.keys[row][1], "modality": name, "reason": reason}
        for (row, name), reason in sorted((earlier | job.problems).items())
        if not modalities[name].present[row]
    ]
    subjects, sessions = np.array(rows.keys, object).T
    return Cohort(
        None,
        "",
        subjects,
        sessions,
        rows.table,
        modalities,
        job.preparation,
        id_column=rows.id_column,
        session_column=rows.session_column,
        excluded=excluded,
        unmatched=rows.unmatched,
    )


def _run(job: Job, output: Output, settings: IngestSettings, compute: Compute | Runner | None) -> None:
    if job.problems and not settings.exclude_unreadable and _size(job) > _QUICK:
        faults = refusal(job.rows, job.problems)
        log.warning("%s\nReading the rest, to list every fault. Ctrl-C keeps the work done.", faults)
    threads = 1 + max((math.prod(part.recipe.grid.shape) for part in job.parts), default=0) // _PER_THREAD
    with open_runner(compute, small=_size(job) < _ON_THREADS, threads=threads) as runner:
        written = _read(runner, job, output, settings.exclude_unreadable)
    cohort = _assemble(job, {name: modality for name, (modality, _) in written.items()})
    previews = {name: arrays for name, (_, arrays) in written.items()}
    details = {"settings": settings.model_dump(mode="json")}
    publish_cohort(output, cohort, previews, findings.finding_files(cohort, previews), details, job.base)


def ingest(
    table: Any,
    out: Location,
    settings: IngestSettings,
    *,
    compute: Compute | Runner | None = None,
    overwrite: bool = False,
) -> Cohort:
    """Read the scans that a subject table (a path, a URL or a DataFrame) names into the cohort `out`.

    Run again after an interruption or a refusal, it reads only the blocks of scans that it has to.
    """
    if settings.append and overwrite:
        raise UserError("--append adds to a cohort and --overwrite replaces it. Choose one.")
    job = prepare(table, out, settings)
    entries = [*modality_entries(job.rows.files), "outliers-*.png"]
    with open_output(
        out,
        "cohort",
        job.fingerprint,
        overwrite=overwrite or settings.append,
        inputs=job.inputs,
        entries=entries,
    ) as output:
        # Another append, or the end of an interrupted one, may have landed since the cohort was opened.
        outdated = job.base is not None and read_record(out)["index"] != job.base.index
        if not outdated:
            _run(job, output, settings, compute)
    if outdated:
        return ingest(table, out, settings, compute=compute)
    cohort = Cohort.open(out)
    findings.announce(cohort)
    return cohort
