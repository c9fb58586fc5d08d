"""Runs tasks on a Dask client, after checking its workers."""

import logging
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future, KilledWorker, default_client
from distributed.comm import CommClosedError

import distmarker
from distmarker.cluster.gpu_workers import GpuWorkers
from distmarker.cluster.machine import memory
from distmarker.cluster.runner import CUDA_LIBRARIES, MIB, Gpu, Runner, WorkerDiedError, task_memory
from distmarker.errors import ResumableError, UserError, listing
from distmarker.store.folder import Folder

log = logging.getLogger("distmarker")

PATIENCE = 900
"""Seconds to wait for a first worker, which a batch queue or an autoscaler may have to start."""
GPU_PATIENCE = 5
"""Seconds to wait for a GPU worker once other workers have joined."""
_QUEUED_PER_SLOT, _MOST_QUEUED = 10, 512
"""An autoscaler asks for one worker per 5 s of submitted work, so ten one-second tasks a slot double them."""
_LOST = "The connection to the Dask scheduler was lost. Run the same command again to resume."


def active_client() -> Client | None:
    """The client that the user's program started, if any."""
    try:
        return default_client()
    except ValueError:
        return None


def _unseen(addresses: tuple[str, ...]) -> list[str]:
    return [address for address in addresses if not Folder(address).exists()]


def _run_same_release(version: str, function: Callable, task: object) -> Any:
    """Guard against a worker of another release that joins after the first check."""
    if distmarker.__version__ != version:
        raise UserError(f"A worker has distmarker {distmarker.__version__}, and the client has {version}.")
    return function(task)


class DaskRunner(Runner):
    """Tasks go to any worker; those mapped with `gpu=True` go to workers with a working GPU."""

    def __init__(self, client: Client, device: str, *, may_grow: bool = True) -> None:
        self._client = client
        self._may_grow = may_grow
        self._asked = device
        self._gpus = GpuWorkers(client, required=device == "cuda")
        self._idle_since: float | None = None
        self._tied: WeakKeyDictionary[Future, set] = WeakKeyDictionary()
        """The workers to which each large or GPU task is restricted."""
        while not self._workers():
            self._check_alive(gpu=False)
            time.sleep(0.2)
        deadline = time.monotonic() + GPU_PATIENCE
        while device == "cuda" and not self._workers(gpu=True):
            if time.monotonic() > deadline:
                raise UserError(
                    "--device cuda was given, but no worker declares a GPU. "
                    "Start GPU workers with --resources GPU=1, or use --device cpu."
                )
            time.sleep(0.2)
        if self._gpu_names():
            self._memory_advice = (
                f" A GPU worker of your own needs {CUDA_LIBRARIES // MIB}MiB more, for CUDA."
            )
        self._check_alive(gpu=False)
        self.memory, self.most_memory = (extreme(self._room().values()) for extreme in (min, max))
        self._check_releases()

    def _workers(self, gpu: bool = False) -> list[dict]:
        if self._client.status != "running":
            raise ResumableError(_LOST)
        try:
            workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"].values()
        except OSError:
            raise ResumableError(_LOST) from None
        return [worker for worker in workers if not gpu or worker["resources"].get("GPU")]

    def _gpu_names(self) -> list[Any]:
        """The workers whose GPU this job may use, unless it fails its proof."""
        return [] if self._asked == "cpu" else [worker["name"] for worker in self._workers(gpu=True)]

    def prove_gpus(self) -> None:
        """Have GPU workers load and test CUDA now, behind the stages that come before theirs."""
        self._gpus.check(self._gpu_names())

    def gpus(self) -> list[Gpu]:
        """The GPUs that tasks may use. It waits for the proofs."""
        while not self._gpus.check(names := self._gpu_names()):
            time.sleep(0.05)
        return [self._gpus.passed[name] for name in names if name in self._gpus.passed]

    @cached_property
    def device(self) -> str:  # type: ignore[override]
        """`cuda` if any worker's GPU works, and otherwise `cpu`."""
        return next((gpu.device for gpu in self.gpus()), "cpu")

    def _in_flight(self, restricted: bool) -> int:
        """Restricted tasks bypass the scheduler's queue, so a dying worker would be blamed for them all."""
        queued = min(_QUEUED_PER_SLOT * self.slots, _MOST_QUEUED) if self._may_grow and not restricted else 0
        return 2 * self.slots + queued

    def _room(self) -> dict[Any, int]:
        """The bytes that a task may hold on each worker, by its name."""
        room = {}
        for worker in self._workers():
            cuda = CUDA_LIBRARIES if self._asked != "cpu" and worker["resources"].get("GPU") else 0
            room[worker["name"]] = task_memory(
                (worker["memory_limit"] or memory()) - cuda, worker["nthreads"]
            )
        return room

    def _ask_workers(self, function: Callable, *arguments: object) -> dict[str, Any]:
        """Each worker's answer or error, less the workers that die while being asked."""
        answers = self._client.run(function, *arguments, on_error="return")
        return {name: answer for name, answer in answers.items() if not isinstance(answer, CommClosedError)}

    def _check_releases(self) -> None:
        # A lambda travels by value, so it also runs where distmarker is not installed.
        versions = self._ask_workers(lambda: __import__("distmarker").__version__)
        for worker, version in versions.items():
            if version != distmarker.__version__:
                found = f"distmarker {version}" if isinstance(version, str) else f"no distmarker ({version})"
                raise UserError(
                    f"Worker {worker} has {found}, and this client has {distmarker.__version__}. "
                    "Install the same release on both."
                )

    def expect(self, *addresses: str) -> None:
        """Refuse to go on unless every worker sees these paths or URLs."""
        for worker, unseen in self._ask_workers(_unseen, addresses).items():
            if unseen:
                what = listing(unseen) if isinstance(unseen, list) else f"{listing(addresses)} ({unseen})"
                raise UserError(
                    f"Worker {worker} cannot see {what}. Use a shared file system or a bucket, "
                    "with the same paths and credentials on every worker."
                )

    def _check_alive(self, gpu: bool) -> None:
        workers = everyone = self._workers()
        if gpu and self.device != "cpu":
            self.prove_gpus()
            workers = [
                worker for worker in self._workers(gpu=True) if worker["name"] not in self._gpus.failed
            ]
        for future, names in list(self._tied.items()):
            if not future.done() and names.isdisjoint(worker["name"] for worker in everyone):
                names.clear()
                future.cancel()  # It would wait for ever, so `map` submits it again.
        if workers:
            self._idle_since = None
            self.slots = sum(worker["nthreads"] for worker in everyone) or 1
        elif self._idle_since is None:
            self._idle_since = time.monotonic()
            log.info("Waiting for Dask workers")
        elif time.monotonic() - self._idle_since > PATIENCE:
            raise ResumableError(
                f"No worker could take the tasks for {PATIENCE} s. Start one, and run again."
            )

    def _submit(self, function: Callable, task: object, gpu: bool, large: bool) -> Future:
        if self._client.status != "running":
            raise ResumableError(_LOST)
        resources = {"GPU": 1} if gpu and self.device != "cpu" else None
        # Inside a partial, Dask does not search the task's lists and tuples for futures.
        call = partial(_run_same_release, distmarker.__version__, function, task)
        key = f"distmarker-{'gpu' if resources else 'cpu'}-{uuid.uuid4().hex}"
        allowed = []
        if resources and self._gpus.failed:
            allowed = [name for name in self._gpu_names() if name not in self._gpus.failed]
        elif large:
            allowed = [name for name, room in self._room().items() if room >= self.most_memory]
        # Strictly, or an idle small worker would steal the task.
        future = self._client.submit(call, key=key, resources=resources, workers=allowed or None)
        if allowed:
            self._tied[future] = set(allowed)
        return future

    def _result(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker:
            raise WorkerDiedError from None
        except (CancelledError, CommClosedError):
            if self._tied.get(future) == set():
                raise WorkerDiedError from None
            raise ResumableError(_LOST) from None
