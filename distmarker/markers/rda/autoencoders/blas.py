"""SciPy's BLAS, as compiled code calls it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from threadpoolctl import ThreadpoolController

from distmarker.markers.rda.autoencoders.compiling import operation

AS_IS, TRANSPOSED = np.uint8(ord("N")), np.uint8(ord("T"))

binding.add_symbol("distmarker_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
_sgemm: Any = numba.types.ExternalFunction("distmarker_sgemm", numba.void(*[numba.types.voidptr] * 13))
_LIBRARIES, _LOCK, _LIMIT = ThreadpoolController(), threading.Lock(), ExitStack()
_limited = 0


def _address(_: Any, value: Any) -> Any:
    """The address of a number, since Fortran takes every argument by reference."""
    return numba.types.voidptr(value), lambda _, builder, __, given: builder.bitcast(
        cgutils.alloca_once_value(builder, given[0]), cgutils.voidptr_t
    )


_at: Any = intrinsic(_address)


@operation
def gemm(out: np.ndarray, a: np.ndarray, a_is: np.uint8, b: np.ndarray, b_is: np.uint8, kept: int) -> None:
    """out = a b + kept × out, for C-ordered matrices. Numba's own `dot` cannot add to its output."""
    rows, columns = _at(np.int32(out.shape[0])), _at(np.int32(out.shape[1]))
    inner = _at(np.int32(a.shape[1] if a_is == AS_IS else a.shape[0]))
    a_row, b_row = _at(np.int32(a.shape[1])), _at(np.int32(b.shape[1]))
    one, beta = _at(np.float32(1)), _at(np.float32(kept))
    # To Fortran, each matrix is its own transpose, so it computes bᵀ aᵀ.
    _sgemm(
        _at(b_is), _at(a_is), columns, rows, inner,
        one, b.ctypes, b_row, a.ctypes, a_row, beta, out.ctypes, columns,
    )  # fmt: skip


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread until the last of the threads in here leaves."""
    global _limited
    with _LOCK:
        if not _limited:
            _LIMIT.enter_context(_LIBRARIES.limit(limits=1, user_api="blas"))
        _limited += 1
    try:
        yield
    finally:
        with _LOCK:
            _limited -= 1
            if not _limited:
                _LIMIT.close()
