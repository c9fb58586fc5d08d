"""Compiles the trainer's loops with Numba, and keeps the result on disk."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from llvmlite import binding

_LOCK = threading.Lock()
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
operation = numba.njit(**_INNER)
"""Compiles a function that only compiled code may call."""


def variant(closure: Callable, *parameters: object) -> Callable:
    """`operation`, for a closure over these parameters.

    They go into its name, or machine code from the cache could be linked to another variant.
    """
    closure.__qualname__ = "_".join(map(str, (closure.__name__, *parameters)))
    return operation(closure)


@cache
def _compile(loop: Callable, ops: ModuleType, types: tuple) -> Callable:
    # Numba's cache watches only the loop's own file, and mixes up the entries of processes that race to
    # add different ones. So each source, signature and processor has its own name.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    machine = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((sources, types, machine, numba.__version__)).encode()).hexdigest()
    function = loop(ops)
    function.__qualname__ = f"{loop.__name__}_{digest[:16]}"
    dispatcher = numba.njit(**_OPTIONS, nogil=True)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        dispatcher.enable_caching()
    dispatcher.compile(types)
    dispatcher.disable_compile()
    return dispatcher


def compiled(loop: Callable, ops: ModuleType, arguments: tuple) -> Callable:
    """`loop(ops)` in machine code, for arguments like these. It runs without the GIL."""
    with _LOCK:
        return _compile(loop, ops, tuple(map(numba.typeof, arguments)))
