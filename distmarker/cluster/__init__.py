"""Where tasks run: the only code that schedules with Dask."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from distmarker.cluster.machine import cores, memory
from distmarker.cluster.runner import Runner, task_memory
from distmarker.settings.compute import Compute

__all__ = ["Runner", "open_runner", "planned_memory"]


@contextmanager
def open_runner(compute: Compute | Runner | None = None, *, small: bool = False) -> Iterator[Runner]:
    """Yield the runner for a job.

    In order: the runner given, the named scheduler, the active Dask client, this process's threads
    for a `small` job, or a new local cluster. Asking for workers or memory always starts a cluster.
    """
    if isinstance(compute, Runner):
        yield compute
        return
    compute = compute or Compute()
    sized = bool(compute.workers or compute.memory)
    active = None
    if not sized and not compute.scheduler and "distributed" in sys.modules:
        from distmarker.cluster.dask_runner import active_client

        active = active_client()
    if small and not (sized or active or compute.scheduler or compute.device == "cuda"):
        from distmarker.cluster.threads import on_threads

        with on_threads() as runner:
            yield runner
        return

    from distmarker.cluster.connect import connect, local_cluster
    from distmarker.cluster.dask_runner import DaskRunner

    if active:
        yield DaskRunner(active, compute.device)
    else:
        with (connect if compute.scheduler else local_cluster)(compute) as client:
            yield DaskRunner(client, compute.device)


def planned_memory(compute: Compute | None = None) -> int:
    """The bytes that a task could hold, for a dry run, which starts no worker."""
    compute = compute or Compute()
    if compute.scheduler:
        with open_runner(compute) as runner:
            return runner.memory
    return task_memory(compute.memory_bytes or memory() // (compute.workers or cores()))
