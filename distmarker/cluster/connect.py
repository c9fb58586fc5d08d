"""Reaches an existing Dask scheduler, or starts a local cluster."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Client, Nanny, Scheduler, Security, SpecCluster
from distributed.system import MEMORY_LIMIT

from distmarker.cluster.machine import cores, gpus
from distmarker.cluster.runner import CUDA_LIBRARIES, task_memory, worker_memory
from distmarker.errors import UserError
from distmarker.settings.compute import Compute

_LOOPBACK = "127.0.0.1"
_LEAST_DEFAULT_MEMORY = 2**30
_CONFIG = {
    # Without these, glibc hands each freed tile back to the kernel and faults it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    # Dask's watching of itself shares the workers' cores, and there is no dashboard to show it.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    # Any user of the machine can reach loopback HTTP, and TLS does not cover it.
    "distributed.scheduler.http.routes": ["distributed.http.health"],
    "distributed.worker.http.routes": ["distributed.http.health"],
}


@contextmanager
def connect(compute: Compute) -> Iterator[Client]:
    """Yield a client of the scheduler that `compute` names."""
    files = {
        "tls_ca_file": compute.tls_ca,
        "tls_client_cert": compute.tls_cert,
        "tls_client_key": compute.tls_key,
    }
    given: dict[str, Any] = {name: path for name, path in files.items() if path}
    security = Security(require_encryption=True, **given) if given else None
    try:
        client = Client(compute.scheduler, security=security, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"Cannot reach the scheduler at {compute.scheduler}: {error}. Check the address; "
            "a tls:// scheduler also needs --tls-ca, --tls-cert and --tls-key."
        ) from error
    with client:
        yield client


@contextmanager
def _script_not_rerun() -> Iterator[None]:
    """Keep new workers from running the user's script again, so that it needs no main guard.

    multiprocessing does not import a main module whose name says that it holds only main code.
    """
    main = sys.modules["__main__"]
    own, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = own


@contextmanager
def local_cluster(compute: Compute) -> Iterator[Client]:
    """Yield a client of new one-thread workers on loopback, one of them for each GPU.

    A throw-away TLS key keeps the machine's other users from running code on them.
    """
    devices = [] if compute.device == "cpu" else gpus()
    if compute.device == "cuda" and not devices:
        raise UserError("--device cuda was given, but nvidia-smi lists no GPU here. Use --device cpu.")
    if compute.memory_bytes is not None and not task_memory(compute.memory_bytes):
        raise UserError(
            f"--memory {compute.memory} does not hold a worker's libraries. Give each worker at least "
            f"{worker_memory(1)}, and more for its tasks: --dry-run says how much."
        )
    available = max(MEMORY_LIMIT - CUDA_LIBRARIES * len(devices), MEMORY_LIMIT // 2)
    fitting = available // (compute.memory_bytes or _LEAST_DEFAULT_MEMORY)
    count = compute.workers or max(1, min(cores(), fitting), len(devices))
    limit = compute.memory_bytes or available // count
    security = Security.temporary()
    shared = {"host": _LOOPBACK, "protocol": "tls://", "security": security, "dashboard": False}
    shared["dashboard_address"] = f"{_LOOPBACK}:0"
    with tempfile.TemporaryDirectory(prefix="distmarker-") as directory, dask.config.set(_CONFIG):
        workers = {}
        for number in range(count):
            options = shared | {
                "nthreads": 1,
                "memory_limit": limit,
                "local_directory": directory,
                "silence_logs": logging.CRITICAL,
                "death_timeout": 60,
            }
            if number < len(devices):
                options |= {"resources": {"GPU": 1}, "env": {"CUDA_VISIBLE_DEVICES": devices[number]}}
                options["memory_limit"] = limit + CUDA_LIBRARIES
            workers[number] = {"cls": Nanny, "options": options}
        scheduler = {"cls": Scheduler, "options": shared | {"port": 0}}
        with (
            _script_not_rerun(),
            SpecCluster(workers, scheduler, security=security, silence_logs=logging.CRITICAL) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            try:
                yield client
            finally:
                # Results are saved inside tasks, so no worker has anything to finish.
                for nanny in cluster.workers.values():
                    nanny.status = type(nanny.status).closing_gracefully
                    if nanny.process and nanny.process.process:
                        cluster.sync(nanny.process.process.kill)
