"""Reads every modality of a job into an output's staging folder."""

import logging
import math

import numpy as np

from distmarker.cluster import Runner, open_runner
from distmarker.cohorts.ingest import costs, stages
from distmarker.cohorts.ingest.feature_sets import stage_features
from distmarker.cohorts.ingest.job import Job, ScanSet
from distmarker.cohorts.ingest.problems import HOW_TO_REGISTER, refusal
from distmarker.cohorts.quality import outlines
from distmarker.cohorts.quality.flags import assess
from distmarker.cohorts.quality.measures import PREVIEWS, collect
from distmarker.errors import ResumableError, UserError
from distmarker.markers.preparation.typicality import sample_columns
from distmarker.settings.compute import Compute
from distmarker.settings.ingest import IngestSettings
from distmarker.store.cohort import Cohort, Modality
from distmarker.store.cohort_view import array_names
from distmarker.store.folder import Arrays
from distmarker.store.output import Output

log = logging.getLogger("distmarker")

_QUICK = 2**27
"""Voxels that take about a second to read."""
_ON_THREADS = 2**35
"""Inflating and copying release the GIL, so threads do as well as processes on all but the largest jobs."""
_PER_THREAD = 2**15
"""A scan's voxels for each further thread. Reading a smaller scan is mostly parsing, which holds the GIL."""


def _stage_scans(
    runner: Runner, job: Job, part: ScanSet, voxels: np.ndarray, output: Output
) -> tuple[Modality, Arrays] | None:
    """Stage one modality, and return it with its previews; None if it has no scan that can be used."""
    if not len(voxels):
        return None
    rows, array = len(job.rows.keys), array_names(job.modalities)[part.name]
    old = (part.old, job.base.previews(part.name)) if job.base and part.old else None
    columns = old[1]["columns"] if old else sample_columns(len(voxels))
    folders = output.stage / array, output.scratch / array
    matrix, blocks = stages.write_scans(runner, part, voxels, columns, rows, folders, job.problems)
    found = collect(blocks, matrix.shape, columns, old)
    present = found["digests"] != ""
    if not present.any():
        return None
    stamps = np.full(rows, "", object)
    if part.old and part.old.stamps is not None:
        stamps[: len(part.old.stamps)] = part.old.stamps
    stamps[list(part.scans)] = [scan.stamp for scan in part.scans.values()]
    table, originals = assess(found, part.recipe.grid)
    grid, masked, digests, roughness = (
        part.recipe.grid,
        part.mask is not None,
        found["digests"],
        found["roughness"],
    )
    modality = Modality(grid, voxels, present, masked, digests, matrix, originals, table, stamps, roughness)
    return modality, {"columns": columns, **{name: found[name] for name in PREVIEWS}}


def _stage_all(runner: Runner, job: Job, output: Output, exclude: bool) -> dict[str, tuple[Modality, Arrays]]:
    """Stage every modality, or refuse with all the scans that cannot be used."""
    runner.expect(
        output.work.url, *(scan.url for part in job.parts for scan in list(part.scans.values())[:1])
    )
    fewest = {part.name: 1 if part.mask is None else len(part.mask) for part in job.parts}
    costs.plan(job, fewest).check(runner)
    arrays = array_names(job.modalities)
    voxels = {
        p.name: stages.find_voxels(runner, p, output.scratch / arrays[p.name], job.problems)
        for p in job.parts
    }
    costs.plan(job, {name: max(1, len(found)) for name, found in voxels.items()}).check(runner)
    written = {}
    for part in job.parts:
        # The survey has tried each scan already, and mending one may move the foreground.
        doomed = part.mask is None and job.problems and not exclude
        if not doomed and (result := _stage_scans(runner, job, part, voxels[part.name], output)):
            written[part.name] = result
    if len(written) < len(job.parts) or (job.problems and not exclude):
        raise ResumableError(refusal(job.rows, job.problems))
    return written


def _refuse_unregistered(part: ScanSet, modality: Modality, error: type[UserError]) -> None:
    assert modality.quality is not None
    displacement = modality.quality["displacement"].to_numpy()[list(part.scans)]
    if outlines.unregistered(displacement):
        far = displacement[displacement > outlines.TOLERANCE_MM]
        raise error(
            f"The {part.name} scans are not registered: the outlines of {len(far)} of {len(displacement)} "
            f"lie about {np.median(far):.0f} mm from the typical one, and registered brains agree within "
            f"{outlines.TOLERANCE_MM:g} mm. {HOW_TO_REGISTER} If they are registered, add --registered."
        )


def _assemble(job: Job, modalities: dict[str, Modality]) -> Cohort:
    rows = job.rows
    place = {key: row for row, key in enumerate(rows.keys)}
    earlier = {
        (place[e["subject"], e["session"]], e["modality"]): e["reason"]
        for e in (job.base.excluded if job.base else [])
    }
    excluded = [
        {"subject": rows.keys[row][0], "session": rows.keys[row][1], "modality": name, "reason": str(reason)}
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


def stage_cohort(
    job: Job, output: Output, settings: IngestSettings, compute: Compute | Runner | None
) -> tuple[Cohort, dict[str, Arrays]]:
    """The cohort whose chunks are staged in `output`, and each modality's previews."""
    size = costs.voxels_to_read(job)
    if job.problems and not settings.exclude_unreadable and size > _QUICK:
        faults = refusal(job.rows, job.problems)
        log.warning("%s\nReading the rest, to list every fault. Ctrl-C keeps the work done.", faults)
    threads = 1 + max((math.prod(part.recipe.grid.shape) for part in job.parts), default=0) // _PER_THREAD
    arrays, keys = array_names(job.modalities), job.rows.keys
    modalities = {f.name: stage_features(f, keys, output.stage / arrays[f.name]) for f in job.feature_sets}
    previews = {}
    if job.parts:
        with open_runner(compute, small=size < _ON_THREADS, threads=threads) as runner:
            written = _stage_all(runner, job, output, settings.exclude_unreadable)
    for part in job.parts:
        modalities[part.name], previews[part.name] = written[part.name]
        if not settings.registered:  # A long read is kept, in case the user overrules the refusal.
            _refuse_unregistered(part, modalities[part.name], ResumableError if size > _QUICK else UserError)
    return _assemble(job, {name: modalities[name] for name in job.modalities}), previews
