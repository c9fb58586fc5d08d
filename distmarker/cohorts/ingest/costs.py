"""What an ingest's tasks will hold, read and write."""

import math

import numpy as np

from distmarker.cluster.plan import Plan, Stage
from distmarker.cohorts.ingest.job import Job, ScanSet
from distmarker.cohorts.ingest.scan import read_scan
from distmarker.cohorts.ingest.stages import SURVEYED, chunks_of, first_columns, scans_by_block
from distmarker.cohorts.quality.measures import PREVIEW_BYTES
from distmarker.inputs.image_files import ImageError

_SMALL_PARTS = 12 * 2**20
"""A task's buffers, tiles and index pieces."""


def _scan_bytes(part: ScanSet) -> int:
    """One scan's values and NaN flags, as read and after each step of its preparation."""
    grid, grids = part.recipe.grid, {scan.header.grid for scan in part.scans.values()}
    read, size = max((math.prod(other.shape) for other in grids), default=0), math.prod(grid.shape)
    resampled = not all(other.matches(grid) for other in grids)
    return (
        (6 + 7 * part.recipe.average) * read
        + 10 * size * resampled
        + 4 * size * bool(part.recipe.fwhm)
        + _SMALL_PARTS
    )


def _survey_stage(part: ScanSet) -> Stage:
    """The cost of finding a modality's foreground."""
    size, count = math.prod(part.recipe.grid.shape), len(scans_by_block(part, SURVEYED))
    read = sum(scan.size for scan in part.scans.values())
    return Stage(
        f"Finding the foreground of {part.name}", count, _scan_bytes(part) + 3 * size, read, count * size // 8
    )


def _write_stage(part: ScanSet, rows: int, voxels: int) -> Stage:
    """The cost of writing a modality with this many voxels."""
    height, spans = chunks_of(part, voxels)[0], first_columns(part, (rows, voxels))
    # Besides the block: two cached indices, and a third being built from the saved voxels.
    memory = (4 * min(height, rows) + 32) * voxels + _scan_bytes(part)
    old_rows, old_columns = part.old.values.shape if part.old else (0, 0)
    carried = sum(4 * height * (old_columns - first) for start, first in spans.items() if start < old_rows)
    read = sum(scan.size for scan in part.scans.values()) + carried
    return Stage(
        f"Reading {part.name}", len(spans), memory, read, 4 * voxels + PREVIEW_BYTES * len(part.scans)
    )


def voxels_to_read(job: Job) -> int:
    """The voxels of all the scans together."""
    return sum(len(part.scans) * math.prod(part.recipe.grid.shape) for part in job.parts)


def plan(job: Job, voxels: dict[str, int]) -> Plan:
    """The stages, given how many voxels each modality stores."""
    surveys = [_survey_stage(part) for part in job.parts if part.mask is None and part.scans]
    writes = [_write_stage(p, len(job.rows.keys), voxels[p.name]) for p in job.parts if p.name in voxels]
    return Plan((*(each.cost(len(job.rows.keys)) for each in job.feature_sets), *surveys, *writes))


def likely_voxels(part: ScanSet) -> int:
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
