"""Runs the search's tasks on a runner, and plans their memory."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from distmarker.cluster import Runner
from distmarker.cluster.machine import cores
from distmarker.cluster.plan import Plan, Stage
from distmarker.onset.data import Data
from distmarker.onset.fit import BLOCK_ROWS
from distmarker.onset.tasks import Mapper, Task
from distmarker.settings.onset import KernelSearchSettings
from distmarker.store.folder import Folder, fingerprint

_MATRICES = 40
"""The rows × rows matrices of a fit with a dozen base kernels, which few searches reach."""
_TASKS_PER_SEARCH = 120
_SMALL_ROWS = 600
_ROWS_PER_THREAD = 120


def is_small(data: Data) -> bool:
    """Whether starting workers would cost more than they save. With more cores, they save more."""
    return len(data) ** 2 * max(2, cores()) <= 2 * _SMALL_ROWS**2


def useful_threads(data: Data) -> int:
    """How many threads can share the GIL. On few rows, a fit is mostly Python, and a second one slows it."""
    return len(data) // _ROWS_PER_THREAD


def plan(data: Data, settings: KernelSearchSettings, searches: int) -> Plan:
    """The stages of `searches` searches and their refits. How many tasks a search takes is an estimate."""
    rows, table = len(data), 8 * len(data) * (data.x.shape[1] + data.confounders.shape[1] + 2)
    searched = min(rows, settings.search_rows)

    def memory(rows: int) -> int:
        return 8 * (_MATRICES * min(rows, BLOCK_ROWS) ** 2 + 9 * rows**2 // 4) + 8 * table + 2**24

    tasks, refits = searches * (15 if settings.kernel else _TASKS_PER_SEARCH), max(1, 6 * searches - 5)
    return Plan(
        (
            Stage("Selecting features", searches, 12 * table + 64 * data.x.shape[1] ** 2 + 4096 * rows),
            Stage("Searching for a kernel", tasks, memory(searched), scratch=tasks * 2**14),
            Stage("Refitting on all rows", refits, memory(rows), scratch=refits * 40 * rows),
        )
    )


def _once(scratch: Folder, function: Callable[[Task], Any], task: Task) -> Any:
    name = fingerprint(task.name)
    if scratch.exists(f"{name}.npz"):
        return json.loads(scratch.load(name)["json"].tobytes())
    text = json.dumps(function(task))
    scratch.save(name, {"json": np.frombuffer(text.encode(), np.uint8)})
    return json.loads(text)


def saving_mapper(runner: Runner, scratch: Folder) -> Mapper:
    """A `map` whose workers save each result, so that a rerun repeats none."""
    rounds = count(1)

    def mapper(function: Callable[[Task], Any], tasks: list[Task]) -> Iterator[Any]:
        label = f"Kernel search, round {next(rounds)}"
        return runner.map_brief(partial(_once, scratch, function), tasks, label=label)

    return mapper
