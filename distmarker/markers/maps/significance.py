"""Runs the permutation test, with all the shuffles of one slab of voxels in each task."""

from functools import partial

import numpy as np

from distmarker.cluster import Runner
from distmarker.markers.costs import SLACK
from distmarker.markers.maps.permutation import PIECE, Contrasts, Evidence
from distmarker.markers.scans import Scans
from distmarker.markers.shares import slabs
from distmarker.store.matrix import SLAB

_WIDTHS = [SLAB >> halvings for halvings in range(7)]


def task_bytes(contrasts: Contrasts, width: int) -> int:
    """What a task holds: its slab, two copies of a piece, two of its product, and the shuffles as sent."""
    targets, rows = contrasts.targets.shape
    return 4 * (rows * width + 2 * (rows + targets) * min(PIECE, width) + 2 * rows * targets) + SLACK


def _correlate(contrasts: Contrasts, scans: Scans) -> tuple[np.ndarray, np.ndarray]:
    return contrasts.correlate(scans.read())


def find_evidence(runner: Runner, name: str, scans: Scans, contrasts: Contrasts) -> Evidence:
    """Test each voxel of the scans. With many rows, slabs narrow until they fit a task's memory."""
    stage = f"Testing {name}"
    runner.require(stage, task_bytes(contrasts, _WIDTHS[-1]))
    width = next((each for each in _WIDTHS if task_bytes(contrasts, each) <= runner.memory), _WIDTHS[-1])
    tasks = [scans.slab(slab) for slab in slabs(scans.width, width)]
    observed, largest = zip(*runner.map(partial(_correlate, contrasts), tasks, label=stage), strict=True)
    return Evidence.of(contrasts, np.concatenate(observed), np.max(largest, 0))
