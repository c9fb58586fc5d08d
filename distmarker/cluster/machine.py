"""What this machine offers."""

import os
import shutil
from functools import cache

import psutil


@cache
def cores() -> int:
    """The cores that this process may use, within any container limit."""
    from dask.system import cpu_count

    return cpu_count()


def memory() -> int:
    """The machine's memory in bytes."""
    return psutil.virtual_memory().total


def gpus() -> list[str]:
    """The `CUDA_VISIBLE_DEVICES` entry of each GPU that torch can use."""
    if not shutil.which("nvidia-smi"):  # Spares machines without a driver the import of torch.
        return []
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]
