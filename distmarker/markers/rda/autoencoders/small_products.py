"""Products of small float32 matrices, read where they lie.

BLAS first copies its operands into panels. That pays for large matrices, but not at 32 columns, and
OpenBLAS skips it only with AVX-512.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import binding

from distmarker.markers.rda.autoencoders.compiling import operation, variant
from distmarker.markers.rda.autoencoders.vectors import loading, multiply_add, pack, store

Matrix = np.ndarray

AS_IS, TRANSPOSED = np.False_, np.True_
REPLACE, ADD = np.False_, np.True_
"""NumPy's flags, because Numba would compile everything again for each plain constant."""
LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8


def _strip(lanes: int, whole: bool) -> Callable[..., None]:
    """Compile the product's columns from `j`: `lanes` of them if `whole`, and otherwise all that are left.

    Four rows of sums stay in registers. Past the last row, that row is done again.
    """
    load = loading(lanes)

    def strip(out: Matrix, a: Matrix, down: int, along: int, b: Matrix, j: int, add: np.bool_) -> None:
        (rows, width), last, values = out.shape, len(out) - 1, a.flat
        count = lanes if whole else width - j
        for i0 in range(0, rows, 4):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            if add:
                s0, s1 = load(out, i0 * width + j, count), load(out, i1 * width + j, count)
                s2, s3 = load(out, i2 * width + j, count), load(out, i3 * width + j, count)
            else:
                s0 = s1 = s2 = s3 = load(out, 0, 0)
            for k in range(len(b)):
                row = load(b, k * width + j, count)
                s0 = multiply_add(values[i0 * down + k * along], row, s0)
                s1 = multiply_add(values[i1 * down + k * along], row, s1)
                s2 = multiply_add(values[i2 * down + k * along], row, s2)
                s3 = multiply_add(values[i3 * down + k * along], row, s3)
            store(out, i0 * width + j, count, s0)
            store(out, i1 * width + j, count, s1)
            store(out, i2 * width + j, count, s2)
            store(out, i3 * width + j, count, s3)

    return variant(strip, lanes, whole)


def multiplying(lanes: int) -> Callable[..., None]:
    """Compile `multiply` for registers of this many numbers."""
    wide, narrow, rest = _strip(2 * lanes, True), _strip(lanes, True), _strip(lanes, False)

    def multiply(out: Matrix, a: Matrix, transposed: np.bool_, b: Matrix, add: np.bool_) -> None:
        """Replace `out` by a b or aᵀ b, or add that to it. All are in C order."""
        down, along = (1, a.shape[1]) if transposed else (a.shape[1], 1)
        j, width = np.intp(0), out.shape[1]
        while width - j >= 2 * lanes:
            wide(out, a, down, along, b, j, add)
            j += 2 * lanes
        if width - j >= lanes:
            narrow(out, a, down, along, b, j, add)
            j += lanes
        if j < width:
            rest(out, a, down, along, b, j, add)

    return variant(multiply, lanes)


multiply = multiplying(LANES)


@operation
def transpose(out: Matrix, a: Matrix) -> None:
    """out = aᵀ. A store costs as much for one number as for four."""
    (rows, width), whole = a.shape, len(a) // 4 * 4
    for i in range(0, whole, 4):
        for j in range(width):
            store(out, j * rows + i, 4, pack((a[i, j], a[i + 1, j], a[i + 2, j], a[i + 3, j])))
    for i in range(whole, rows):
        for j in range(width):
            out[j, i] = a[i, j]
