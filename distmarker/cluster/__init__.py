"""Where tasks run: the only code that schedules with Dask."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distmarker.cluster.machine import cores, memory
from distmarker.cluster.runner import Runner, task_memory
from distmarker.settings.compute import Compute

__all__ = ["Runner", "open_runner", "planned_memory", "stays_here"]


def _active_client(compute: Compute) -> Any:
    if compute.workers or compute.memory or compute.scheduler or "distributed" not in sys.modules:
        return None
    from distmarker.cluster.dask_runner import active_client

    return active_client()


def stays_here(compute: Compute | Runner | None, *, small: bool) -> bool:
    """Whether `open_runner` would use this process's threads, which share its memory."""
    if isinstance(compute, Runner):
        return False
    compute = compute or Compute()
    return small and not compute.asks_for_workers and not _active_client(compute)


@contextmanager
def open_runner(
    compute: Compute | Runner | None = None, *, small: bool = False, threads: int | None = None
) -> Iterator[Runner]:
    """Yield the runner for a job.

    In order: the runner given, the named scheduler, the active Dask client, this process's threads
    for a `small` job, or a new local cluster. Asking for workers or memory always starts a cluster.
    There is a thread per core, but at most `threads`, for tasks that often hold the GIL.
    """
    if isinstance(compute, Runner):
        yield compute
        return
    if stays_here(compute, small=small):
        from distmarker.cluster.threads import on_threads

        with on_threads(cores() if threads is None else max(1, min(cores(), threads))) as runner:
            yield runner
        return

    from distmarker.cluster.connect import connect, local_cluster
    from distmarker.cluster.dask_runner import DaskRunner

    compute = compute or Compute()
    if active := _active_client(compute):
        yield DaskRunner(active, compute.device)
    else:
        with (connect if compute.scheduler else local_cluster)(compute) as client:
            yield DaskRunner(client, compute.device, may_grow=bool(compute.scheduler))


def planned_memory(compute: Compute | None = None) -> int:
    """The bytes that a task could hold, for a dry run, which starts no worker."""
    compute = compute or Compute()
    if compute.scheduler:
        with open_runner(compute) as runner:
            return runner.memory
    return task_memory(compute.memory_bytes or memory() // (compute.workers or cores()))
