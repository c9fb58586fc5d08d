"""What this machine offers."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def cores() -> int:
    """The cores that this process may use, within any container limit."""
    from dask.system import cpu_count

    return cpu_count()


def memory() -> int:
    """The machine's memory in bytes, within any container limit. Dask's answer costs its whole import."""
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK))
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


@cache
def gpus() -> list[str]:
    """The `CUDA_VISIBLE_DEVICES` entry of each GPU that this process may use. Its worker will prove it."""
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    count = sum(line.startswith("GPU ") for line in listed.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return [entry for entry in visible.split(",") if entry not in ("", "-1")] if count else []
