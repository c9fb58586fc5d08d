"""The operations of `steps` on one learner's float32 matrices, which stay in a core's cache throughout.

`gpu_ops` says what each operation means.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32

from distmarker.markers.rda.autoencoders.compiling import compiled, operation
from distmarker.markers.rda.autoencoders.small_products import (
    ADD,
    AS_IS,
    REPLACE,
    TRANSPOSED,
    multiply,
    transpose,
)

Matrix = np.ndarray
tanh = np.tanh

_ABOVE = tuple(map(float32, (0.133839804, 0.0034989962, 2.06612646e-05, 1.34198249e-08)))
_BELOW = tuple(map(float32, (0.467173019, 0.0258902068, 0.000329103858, 7.80473057e-07)))
_ONE, _HALF, _FLAT = float32(1), float32(0.5), float32(9)


def zeros(like: np.ndarray, *shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    room = np.zeros(math.prod(shape) + 15, float32)
    return room[-room.ctypes.data % 64 // 4 :][: len(room) - 15].reshape(shape)


def to_device_of(like: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values in float32, unless they are indices."""
    return values if values.dtype.kind == "i" else np.ascontiguousarray(values, float32)


def stretches(pool: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """A new array (starts, length), cut from the pool."""
    return np.lib.stride_tricks.sliding_window_view(pool, length)[starts]


def _entries(stack: Any, count: int) -> list:
    if isinstance(stack, tuple):
        return list(zip(*(_entries(part, count) for part in stack), strict=True))
    return [entry for entry in stack for _ in range(count // len(stack))]


def run(loop: Callable, count: int, shared: Any, *stacks: Any) -> None:
    """Run a loop of `steps` for each of `count` learners in turn."""
    learners = _entries(stacks, count)
    function = compiled(loop, sys.modules[__name__], (shared, *learners[0]))
    for own in learners:
        function(shared, *own)


@operation
def _tanh(x: float32) -> float32:
    """The minimax ratio of quartics in x² on [0, 9], good to 2e-8 before rounding. libm's is not SIMD."""
    x = _FLAT if x > _FLAT else x  # Unlike min and max, these keep NaN.
    x = -_FLAT if x < -_FLAT else x
    s, (a, b, c, d), (e, f, g, h) = x * x, _ABOVE, _BELOW
    return x * (_ONE + s * (a + s * (b + s * (c + s * d)))) / (_ONE + s * (e + s * (f + s * (g + s * h))))


@operation
def corrupt(out: Matrix, clean: Matrix, keep: Matrix, cut: int) -> None:
    noisy, values, mask = out.flat, clean.flat, keep[0, cut:]
    for i in range(out.size):
        noisy[i] = values[i] * mask[i]


@operation
def difference(out: Matrix, row: Matrix, clean: Matrix) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = row[0, j] - clean[i, j]


@operation
def product(out: Matrix, a: Matrix, w: Matrix) -> None:
    multiply(out, a, AS_IS, w, REPLACE)


@operation
def backward(out: Matrix, a: Matrix, w: Matrix, spare: Matrix, kept: int) -> None:
    transpose(spare, w)
    multiply(out, a, AS_IS, spare, ADD if kept else REPLACE)


@operation
def add_outer(w: Matrix, a: Matrix, b: Matrix) -> None:
    multiply(w, a, TRANSPOSED, b, ADD)


@operation
def add_linked_outer(w: Matrix, a: Matrix, b: Matrix, links: Matrix, gradient: Matrix) -> None:
    multiply(gradient, a, TRANSPOSED, b, REPLACE)
    weights, change, linked = w.flat, gradient.flat, links.flat
    for i in range(w.size):
        weights[i] += change[i] * linked[i]


@operation
def scale(a: Matrix, column: Matrix) -> None:
    for i in range(a.shape[0]):
        factor = column[i, 0]
        for j in range(a.shape[1]):
            a[i, j] *= factor


@operation
def activate(h: Matrix, p: Matrix) -> None:
    for i in range(h.shape[0]):
        for j in range(h.shape[1]):
            h[i, j] += p[0, j]
    units = h.flat
    for i in range(h.size):
        units[i] = _tanh(units[i])


@operation
def through_tanh(delta: Matrix, h: Matrix, p: Matrix) -> None:
    for i in range(h.shape[0]):
        for j in range(h.shape[1]):
            delta[i, j] *= _ONE - h[i, j] * h[i, j]
            p[0, j] += delta[i, j]


@operation
def through_output(delta: Matrix, sums: Matrix, p: Matrix, y: Matrix, step: Matrix) -> None:
    for j in range(sums.shape[1]):
        bias = p[0, j]
        for i in range(sums.shape[0]):
            delta[i, j] = (_HALF + _HALF * _tanh(_HALF * (sums[i, j] + bias)) - y[i, 0]) * step[i, j]
            p[0, j] += delta[i, j]
