"""The operations of `steps` in torch, on every learner at once. None of them waits for the GPU."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

tanh = torch.tanh


def zeros(like: Tensor, *shape: int) -> Tensor:
    """Zeros of this type, on this device."""
    return like.new_zeros(shape)


def to_device_of(like: Tensor, values: np.ndarray) -> Tensor:
    """The values on this device and, unless they are indices, in this type."""
    return torch.tensor(values, dtype=None if values.dtype.kind == "i" else like.dtype, device=like.device)


def stretches(pool: Tensor, starts: np.ndarray, length: int) -> Tensor:
    """A new array (starts, length), cut from the pool."""
    return pool.unfold(0, length, 1).index_select(0, to_device_of(pool, starts))


def _batches_first(stack: Any) -> Any:
    return tuple(map(_batches_first, stack)) if isinstance(stack, tuple) else stack.movedim(0, -3)


@torch.inference_mode()
def run(loop: Callable, count: int, shared: Any, *stacks: Any) -> None:
    """Run a loop of `steps` for `count` learners. A stack has one entry for each, or for each run of them."""
    loop(sys.modules[__name__])(shared, *_batches_first(stacks))


def corrupt(out: Tensor, clean: Tensor, keep: Tensor, cut: int) -> None:
    """out = clean × the stretch of `keep` (1, length) that starts at `cut`."""
    spread = out.unflatten(0, (len(clean), -1))
    torch.mul(clean[:, None], keep[..., cut : cut + clean[0].numel()].view(spread.shape), out=spread)


def difference(out: Tensor, row: Tensor, clean: Tensor) -> None:
    """out = row − clean."""
    sources = len(clean), -1
    torch.sub(row.unflatten(0, sources), clean[:, None], out=out.unflatten(0, sources))


def product(out: Tensor, a: Tensor, w: Tensor) -> None:
    """out = a w."""
    torch.bmm(a, w, out=out)


def backward(out: Tensor, a: Tensor, w: Tensor, spare: Tensor, kept: int) -> None:
    """out = a wᵀ + kept × out."""
    out.baddbmm_(a, w.mT, beta=kept)


def add_outer(w: Tensor, a: Tensor, b: Tensor) -> None:
    """w += aᵀ b."""
    w.baddbmm_(a.mT, b)


def add_linked_outer(w: Tensor, a: Tensor, b: Tensor, links: Tensor, gradient: Tensor) -> None:
    """w += aᵀ b × links."""
    w.addcmul_(torch.bmm(a.mT, b, out=gradient), links)


def scale(a: Tensor, column: Tensor) -> None:
    """a ×= column."""
    a.mul_(column)


def activate(h: Tensor, p: Tensor) -> None:
    """h = tanh(h + p)."""
    h.add_(p).tanh_()


def through_tanh(delta: Tensor, h: Tensor, p: Tensor) -> None:
    """Take `delta` back through the units h, and add it to their biases p."""
    torch.ops.aten.tanh_backward.grad_input(delta, h, grad_input=delta)
    p.add_(delta.sum(-2, keepdim=True))


def through_output(delta: Tensor, sums: Tensor, p: Tensor, y: Tensor, step: Tensor) -> None:
    """delta = (sigmoid(sums + p) − y) × step, and add it to the biases p."""
    torch.add(sums, p, out=delta).sigmoid_().sub_(y).mul_(step)
    p.add_(delta.sum(-2, keepdim=True))
