"""SGD for a stacked denoising autoencoder, with explicit gradients, on buffers that are reused.

The loops are written for one learner's matrices, in the operations of `ops`. Numba compiles them with
`cpu_ops`. With `gpu_ops` they run as they are, and each matrix is a stack of thousands of learners'.
"""

from collections.abc import Callable
from typing import Any


def pretraining(ops: Any) -> Callable[..., None]:
    """The loop that fits one tied-weight denoising layer in place, by half the mean squared error."""

    def pretrain(cuts: Any, x: Any, steps: Any, keep: Any, layer: Any, buffers: Any) -> None:
        """Step s corrupts a batch of x (batches, size, inputs) by the stretch of `keep` from `cuts[s]`.

        `steps` (batches, size, 1) is what each subject's gradient is multiplied by.
        """
        w, p, q = layer
        noisy, error, h, dh, spare = buffers
        for number in range(len(cuts)):
            clean, step = x[number % len(x)], steps[number % len(x)]
            ops.corrupt(noisy, clean, keep, cuts[number])
            ops.product(h, noisy, w)
            ops.activate(h, p)
            ops.difference(error, q, clean)
            ops.backward(error, h, w, spare, 1)
            ops.product(dh, error, w)
            ops.add_outer(q, step, error)
            ops.scale(dh, step)
            ops.through_tanh(dh, h, p)
            ops.scale(h, step)
            ops.add_outer(w, error, h)
            ops.add_outer(w, noisy, dh)

    return pretrain


def fine_tuning(ops: Any) -> Callable[..., None]:
    """The loop that fits a whole network in place, by the cross-entropy."""

    def fine_tune(
        epochs: int, x: Any, y: Any, steps: Any, ws: Any, ps: Any, hs: Any, deltas: Any, upper: Any
    ) -> None:
        """x, y and `steps` are in batches. Above the first layer, only weights whose link is 1 may change."""
        links, gradients, spares = upper
        last = len(ws) - 1
        for number in range(epochs * len(x)):
            batch = number % len(x)
            ops.product(hs[0], x[batch], ws[0])
            for k in range(last):
                ops.activate(hs[k], ps[k])
                ops.product(hs[k + 1], hs[k], ws[k + 1])
            ops.through_output(deltas[last], hs[last], ps[last], y[batch], steps[batch])
            for k in range(last - 1, -1, -1):
                ops.backward(deltas[k], deltas[k + 1], ws[k + 1], spares[k], 0)
                ops.through_tanh(deltas[k], hs[k], ps[k])
                ops.add_linked_outer(ws[k + 1], hs[k], deltas[k + 1], links[k], gradients[k])
            ops.add_outer(ws[0], x[batch], deltas[0])

    return fine_tune
