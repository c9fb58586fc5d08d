"""Runs small jobs on this process's threads, where starting workers would cost more than the work."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from distmarker.cluster.machine import memory
from distmarker.cluster.runner import Runner, task_memory


class ThreadRunner(Runner):
    """Tasks share this process's memory, and are not pickled."""

    def __init__(self, pool: ThreadPoolExecutor, slots: int) -> None:
        self._pool = pool
        self.slots = slots
        self.memory = task_memory(memory(), slots)

    def _submit(self, function: Callable, task: object, gpu: bool, large: bool) -> Future:
        return self._pool.submit(function, task)


@contextmanager
def on_threads(count: int) -> Iterator[Runner]:
    """Yield a runner whose tasks use one BLAS thread each, as they do on workers."""
    # Having freed a block this large, glibc keeps freed tiles rather than have the kernel clear new ones.
    np.empty(2**25 - 2**13, np.uint8)
    with threadpool_limits(1), ThreadPoolExecutor(count) as pool:
        yield ThreadRunner(pool, count)
