"""Maps a function over tasks, in the same way on threads and on a Dask cluster."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from distmarker.cluster.progress import progress
from distmarker.errors import ResumableError, UserError
from distmarker.store.folder import Folder

Task = TypeVar("Task")
Result = TypeVar("Result")

MIB = 2**20
WORKER_BASE = 400 * MIB
"""What a worker holds before any task: Python, Dask, and Numba or torch."""
CUDA_LIBRARIES = 2048 * MIB
"""How much higher a GPU worker's limit must be, for the host memory that CUDA's libraries take."""
USABLE = 0.8
"""The share of its limit at which Dask pauses a worker."""
_CHECK_SECONDS = 2


class Gpu(NamedTuple):
    """A worker's working GPU: its name in torch, and its free bytes."""

    device: str
    memory: int


class WorkerDiedError(Exception):
    """Workers kept dying while this task was assigned to them."""


def task_memory(limit: int, threads: int = 1) -> int:
    """The bytes that one task may hold on a worker with this limit."""
    return max(0, int(limit * USABLE) - WORKER_BASE) // threads


def worker_memory(task: int) -> str:
    """The `--memory` that lets a task hold this many bytes."""
    return f"{-(-int((task + WORKER_BASE) / USABLE) // (64 * MIB)) * 64}MiB"


def _run_and_save(function: Callable[[Task], Mapping[str, Any] | None], folder: Folder, named: tuple) -> None:
    name, task = named
    folder.save(name, function(task) or {})


def _run_each(function: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return [function(task) for task in tasks]


class Runner(ABC):
    """Runs tasks. Functions and tasks are pickled, so pass addresses and indices, not voxels."""

    slots: int
    """How many tasks run at once."""
    memory: int
    """The bytes that one task may hold, on any worker."""
    most_memory: int = 0
    """The same on the largest worker, if that is more."""
    device: str = "cpu"
    """The device of tasks mapped with `gpu=True`; unless it is "cpu", they go to GPU workers."""
    _memory_advice = ""

    @abstractmethod
    def _submit(self, function: Callable, task: object, gpu: bool, large: bool) -> Any:
        """Start a task and return its future."""

    def _result(self, future: Any) -> Any:
        return future.result()

    def _check_alive(self, gpu: bool) -> None:  # noqa: B027
        """Called now and then: notice workers that joined, and raise if none can."""

    def _in_flight(self, restricted: bool) -> int:
        """How many tasks to keep submitted. `restricted` ones may run on some workers only."""
        return 2 * self.slots

    def prove_gpus(self) -> None:  # noqa: B027
        """Have GPU workers load and test CUDA now, behind the stages that come before theirs."""

    def gpus(self) -> list[Gpu]:
        """The GPUs that tasks may use."""
        return []

    def expect(self, *addresses: str) -> None:  # noqa: B027
        """Refuse to go on unless every worker sees these paths or URLs."""

    def require(self, stage: str, task_bytes: int, large: bool = False) -> None:
        """Refuse a stage whose smallest task does not fit every worker or, if `large`, the largest."""
        if task_bytes > (room := max(self.memory, self.most_memory * large)):
            raise UserError(
                f"{stage} needs {task_bytes // MIB + 1} MiB for one task, and the workers leave "
                f"{room // MIB} MiB. Give {'one' if large else 'each'} worker at least "
                f"{worker_memory(task_bytes)} (--memory).{self._memory_advice}"
            )

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        *,
        label: str = "",
        gpu: bool = False,
        large: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(task)` for each task, in order. A `label` shows progress and time left.

        `large` tasks go to the workers with the most memory.
        """
        waiting = deque(enumerate(tasks))
        total, due, checked = len(waiting), 0, time.monotonic()
        running: dict[int, tuple[Any, Task]] = {}
        ready: dict[int, Result] = {}
        suspects: set[int] = set()
        finished: SimpleQueue[int] = SimpleQueue()
        try:
            with progress(label, total) as advance:
                while due < total:
                    # Dask blames a dead worker's whole backlog, so suspects are retried alone.
                    most = self._in_flight(gpu or large)
                    while waiting and len(running) < most and not suspects & running.keys():
                        if running and waiting[0][0] in suspects:
                            break
                        number, task = waiting.popleft()
                        future = self._submit(function, task, gpu, large)
                        running[number] = future, task
                        future.add_done_callback(lambda _, number=number: finished.put(number))
                    if time.monotonic() - checked > _CHECK_SECONDS:
                        self._check_alive(gpu)
                        checked = time.monotonic()
                    try:
                        number = finished.get(timeout=_CHECK_SECONDS)
                    except Empty:
                        continue
                    future, task = running.pop(number)
                    try:
                        ready[number] = self._result(future)
                    except WorkerDiedError:
                        if number in suspects:
                            raise ResumableError(
                                f"One task of '{label}' kills every worker that runs it, most likely for "
                                "lack of memory. Give the workers more, and run again to resume."
                            ) from None
                        suspects.add(number)
                        waiting.appendleft((number, task))
                        continue
                    advance()
                    while due in ready:
                        yield ready.pop(due)
                        due += 1
        finally:
            for future, _ in running.values():
                future.cancel()

    def map_brief(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], *, label: str = ""
    ) -> Iterator[Result]:
        """`map` for tasks that take little longer than Dask takes to schedule one.

        They go in runs, which get shorter so that the workers finish together.
        """
        waiting, runs = list(tasks), []
        while waiting:
            size = -(-len(waiting) // (2 * self.slots + 1))
            runs.append(waiting[:size])
            del waiting[:size]
        return chain.from_iterable(self.map(partial(_run_each, function), runs, label=label))

    def save(
        self,
        function: Callable[[Task], Mapping[str, Any] | None],
        tasks: Mapping[str, Task],
        folder: Folder,
        *,
        label: str = "",
        gpu: bool = False,
        large: bool = False,
    ) -> None:
        """Have workers save each task's arrays as `folder/<name>.npz`, skipping those already there.

        This is how jobs resume: a name must say which work it stands for, whatever the workers' size.
        """
        done = set(folder.names())
        left = [(name, task) for name, task in tasks.items() if f"{name}.npz" not in done]
        for _ in self.map(partial(_run_and_save, function, folder), left, label=label, gpu=gpu, large=large):
            pass
