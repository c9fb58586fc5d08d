"""Runs the search's tasks on a runner, and plans their memory."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from distmarker.cluster import Runner, open_runner
from distmarker.cluster.machine import cores
from distmarker.cluster.plan import Plan, Stage
from distmarker.onset import costs
from distmarker.onset.data import Data
from distmarker.onset.tasks import Job, Mapper, Result, Task, drive
from distmarker.settings.compute import Compute
from distmarker.settings.onset import KernelSearchSettings
from distmarker.store.folder import Folder, fingerprint
from distmarker.store.output import Output

_TASKS_PER_SEARCH = 130
_SMALL_ROWS = 600
"""Up to this many rows on two cores, and fewer on more, starting workers costs more than they save."""
_ROWS_PER_THREAD = 120
"""On few rows, a fit is mostly Python, and a second thread slows it."""


def plan(data: Data, settings: KernelSearchSettings, searches: int) -> Plan:
    """The stages of `searches` searches and their refits. How many tasks a search takes is an estimate."""
    tasks = searches * (15 if settings.kernel else _TASKS_PER_SEARCH)
    refits, refit = searches * (4 if data.is_large else 8), costs.refit(data, settings)
    return Plan(
        (
            Stage("Selecting features", searches, costs.selection(data)),
            Stage("Searching for a kernel", tasks, costs.search(data, settings), scratch=tasks * 2**14),
            Stage(
                "Refitting on all rows",
                refits,
                refit,
                scratch=refits * costs.result(data, settings),
                gpu=data.is_large,
            ),
        )
    )


def _once(scratch: Folder, function: Callable[[Task], Any], task: Task) -> Any:
    name = fingerprint(task.name)
    if scratch.exists(f"{name}.npz"):
        return json.loads(scratch.load(name)["json"].tobytes())
    text = json.dumps(function(task))
    scratch.save(name, {"json": np.frombuffer(text.encode(), np.uint8)})
    return json.loads(text)


def _mapper(runner: Runner, scratch: Folder | None) -> Mapper:
    rounds = count(1)

    def mapper(function: Callable[[Task], Any], tasks: list[Task]) -> Iterator[Any]:
        label = f"Kernel search, round {next(rounds)}"
        function = partial(_once, scratch, function) if scratch else function
        brief = iter(list(runner.map_brief(function, [task for task in tasks if not task.gpu], label=label)))
        if sparse := [task for task in tasks if task.gpu]:
            refitted = iter(list(runner.map(function, sparse, label="Refitting on all rows", gpu=True)))
        return (next(refitted if task.gpu else brief) for task in tasks)

    return mapper


def run_job(
    job: Callable[[str], Job[Result]],
    data: Data,
    planned: Plan,
    compute: Compute | Runner | None,
    output: Output | None = None,
) -> Result:
    """Run the job for the workers' device. With an `output`, each result is saved, so a rerun resumes."""
    small = len(data) ** 2 * max(2, cores()) <= 2 * _SMALL_ROWS**2
    with open_runner(compute, small=small, threads=len(data) // _ROWS_PER_THREAD) as runner:
        planned.check(runner)
        if output:
            runner.expect(output.work.url)
        return drive(
            job(runner.device if data.is_large else "cpu"),
            _mapper(runner, output.scratch if output else None),
        )
