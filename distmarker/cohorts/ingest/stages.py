"""Schedules one modality's tasks, so that a rerun skips each block whose files are unchanged."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.cohorts.ingest import tasks
from distmarker.cohorts.ingest.job import ScanSet
from distmarker.cohorts.ingest.problems import Problems
from distmarker.store.cohort_writer import chunk_shape
from distmarker.store.folder import Arrays, Folder, fingerprint
from distmarker.store.matrix import Matrix

SURVEYED = 16
"""Scans per task of the search for foreground."""


def scans_by_block(part: ScanSet, height: int) -> dict[int, dict[int, str]]:
    """The scans' addresses by row, under the first row of each block of `height` rows."""
    blocks: dict[int, dict[int, str]] = {}
    for row, scan in part.scans.items():
        blocks.setdefault(row - row % height, {})[row] = scan.url
    return blocks


def _task_name(part: ScanSet, start: int, urls: dict[int, str]) -> str:
    return f"{start}-{fingerprint([(row, part.scans[row].stamp) for row in urls])}"


def _run_unsaved(
    runner: Runner,
    function: Callable,
    named: Mapping[str, Any],
    folder: Folder,
    part: ScanSet,
    verb: str,
    problems: Problems,
) -> Iterator[Arrays]:
    """Run the tasks that are not yet saved, and yield every task's result."""
    # A superseded task's chunks are about to be replaced, so it must never count as done again.
    for stale in set(folder.names()) - {f"{name}.npz" for name in named}:
        folder.remove(stale)
    runner.save(function, named, folder, label=f"{verb} {part.name}")
    for name in named:
        result = folder.load(name)
        if len(result["failed"]):
            folder.remove(f"{name}.npz")  # The cause may pass, as with a permission or a lost connection.
            failures = zip(result["failed"].tolist(), result["reasons"].tolist(), strict=True)
            problems.update({(row, part.name): reason for row, reason in failures})
        yield result


def find_voxels(runner: Runner, part: ScanSet, scratch: Folder, problems: Problems) -> np.ndarray:
    """The voxels to store: the mask, or the old foreground and then what the new scans add to it."""
    if part.mask is not None:
        return part.mask
    size = math.prod(part.recipe.grid.shape)
    named = {
        _task_name(part, start, urls): (part.recipe, urls)
        for start, urls in scans_by_block(part, SURVEYED).items()
    }
    bits = np.zeros(-(-size // 8), np.uint8)
    for result in _run_unsaved(
        runner, tasks.survey, named, scratch / "survey", part, "Finding the foreground of", problems
    ):
        bits |= result["foreground"]
    foreground = np.unpackbits(bits, count=size).view(bool)
    old = part.old.voxels if part.old else np.zeros(0, np.int64)
    foreground[old] = False
    return np.concatenate([old, np.flatnonzero(foreground)])


def chunks_of(part: ScanSet, voxels: int) -> tuple[int, int]:
    """The shape of the modality's chunks."""
    most = math.prod(part.recipe.grid.shape) if part.mask is None else voxels
    return part.old.values.chunks if part.old else chunk_shape(voxels, most)


def first_columns(part: ScanSet, shape: tuple[int, int]) -> dict[int, int]:
    """The first row and first column of each block that has to be written."""
    height, width = chunks_of(part, shape[1])
    old_rows, old_columns = part.old.values.shape if part.old else (0, 0)
    with_scans, spans = scans_by_block(part, height), {}
    for start in range(0, shape[0], height):
        if start in with_scans or start >= old_rows:
            spans[start] = 0
        elif shape[1] > old_columns:
            spans[start] = old_columns - old_columns % width
    return spans


def write_scans(
    runner: Runner,
    part: ScanSet,
    voxels: np.ndarray,
    samples: np.ndarray,
    rows: int,
    folders: tuple[Folder, Folder],
    problems: Problems,
) -> tuple[Matrix, Iterator[Arrays]]:
    """The staged array, and an iterator that writes it and yields each block's measures.

    `folders` are the array's own and the modality's scratch.
    """
    stage, scratch = folders
    matrix = Matrix(stage, (rows, len(voxels)), chunks_of(part, len(voxels)))
    spans, height = first_columns(part, matrix.shape), matrix.chunks[0]
    layout = f"voxels-{fingerprint(voxels, spans)}"
    work = scratch / "write"
    if not work.exists(f"{layout}.npz"):  # Mended scans moved the foreground, or this is the first run.
        work.remove()
        stage.remove()
        work.save(layout, {"voxels": voxels.astype(np.int32)})
    old = part.old.values if part.old and isinstance(part.old.values, Matrix) else None
    present = part.old.present if part.old else np.zeros(0, bool)
    blocks, named = scans_by_block(part, height), {}
    for start, first in spans.items():
        urls, kept = blocks.get(start, {}), start + np.flatnonzero(present[start : start + height])
        block = tasks.ChunkRow(part.recipe, matrix, (work, layout), samples, start, first, urls, old, kept)
        named[_task_name(part, start, urls)] = block
    return matrix, _run_unsaved(runner, tasks.write_block, named, work / "done", part, "Reading", problems)
