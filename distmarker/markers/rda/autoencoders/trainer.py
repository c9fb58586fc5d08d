"""Trains a stack of learners: lays out their batches, weights and buffers, and runs the loops of `steps`.

Every array has the learner or the block first. It is NumPy's for a CPU, and torch's for a GPU.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from distmarker.markers.rda.autoencoders import steps
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import Draws
from distmarker.markers.rda.autoencoders.network import Parameters, outputs, weighted_inputs

Layer = tuple[Any, Any]


def _ops(x: Any) -> Any:
    """The operations on such arrays. A process loads only the library that it trains with."""
    if isinstance(x, np.ndarray):
        from distmarker.markers.rda.autoencoders import cpu_ops

        return cpu_ops
    from distmarker.markers.rda.autoencoders import gpu_ops

    return gpu_ops


def _pretrain(x: Any, shares: np.ndarray, layer: Layer, pool: Any, draws: Draws, k: int) -> None:
    """Fit layer k in place. Each source in x (sources, batches, size, inputs) feeds consecutive learners."""
    ops, (learners, inputs, units), size = _ops(x), layer[0].shape, x.shape[2]
    keep = ops.stretches(pool, draws.mask_starts[:, k], draws.mask_length(k))[:, None]
    keep[...] = keep < ops.to_device_of(x, draws.keep[:, None, None])
    by_sample = ops.to_device_of(x, -draws.pretraining.reshape(len(shares), -1, 1, 1) / inputs)
    rates = (by_sample * ops.to_device_of(x, shares[:, None])).reshape(learners, -1, size, 1)
    shapes = [(size, inputs)] * 2 + [(size, units)] * 2 + [(units, inputs)]
    buffers = tuple(ops.zeros(x, learners, *shape) for shape in shapes)
    tied = (*layer, ops.zeros(x, learners, 1, inputs))
    ops.run(steps.pretraining, learners, draws.cuts(k, x.shape[1]), x, rates, keep, tied, buffers)


def _own_part(joined: Any, w: Any, t: int) -> Any:
    """Where learner t of each block lies in weights that are side by side, or along the diagonal."""
    inputs, units = w.shape[1:]
    first = t * inputs % joined.shape[1]
    return joined[:, first : first + inputs, t * units : (t + 1) * units]


def _fine_tune(x: Any, batches: Batches, layers: list[Layer], draws: Draws) -> None:
    """Fit whole networks in place, on x (blocks, batches, size, voxels).

    Uncorrupted, a block's T learners share their input. They train as one network that is T times as
    wide and has no links between them, which makes every product larger and the products fewer.
    """
    ops, (blocks, _, size, voxels), each = _ops(x), x.shape, len(draws.keep) // len(x)
    shapes = list(pairwise([voxels, *(each * units for units in draws.widths[1:])]))
    ws = tuple(ops.zeros(x, blocks, *shape) for shape in shapes)
    links = tuple(ops.zeros(x, 1, *shape) for shape in shapes[1:])
    parts = [(k, w, t) for k, (w, _) in enumerate(layers) for t in range(each)]
    for k, w, t in parts:
        _own_part(ws[k], w, t)[...] = w[t::each]
        if k:
            _own_part(links[k - 1], w, t)[...] = 1
    ps = tuple(p.reshape(blocks, 1, -1) for _, p in layers)
    hs, deltas = (tuple(ops.zeros(x, blocks, size, units) for _, units in shapes) for _ in range(2))
    gradients = tuple(ops.zeros(x, blocks, *shape) for shape in shapes[1:])
    spares = tuple(ops.zeros(x, blocks, units, inputs) for inputs, units in shapes[1:])
    shares = ops.to_device_of(x, (batches.shares * batches.weights)[..., None])
    rates = ops.to_device_of(x, -draws.tuning.reshape(blocks, 1, 1, each)) * shares
    labels, upper = ops.to_device_of(x, batches.labels[..., None]), (links, gradients, spares)
    ops.run(steps.fine_tuning, blocks, draws.tuning_epochs, x, labels, rates, ws, ps, hs, deltas, upper)
    for k, w, t in parts:
        w[t::each] = _own_part(ws[k], w, t)


def _batched(every: Any, batches: Batches) -> Any:
    """The subjects of every (blocks, subjects, voxels) in batches: (blocks, batches, size, voxels)."""
    ops = _ops(every)
    x = ops.zeros(every, len(every), *batches.rows.shape[1:], every.shape[2])
    blocks = ops.to_device_of(x, np.arange(len(every))[:, None, None])
    x[...] = every[blocks, ops.to_device_of(x, batches.rows)]
    return x


def pretrain_layer(every: np.ndarray, batches: Batches, start: Parameters, draws: Draws) -> Parameters:
    """Fit one denoising layer to each block of every (blocks, subjects, voxels), from `start`, on a CPU."""
    w, p = (_ops(every).zeros(every, *start[name].shape) for name in ("w0", "p0"))
    w[...], p[...] = start["w0"], start["p0"]
    _pretrain(_batched(every, batches), batches.shares, (w, p), draws.pool, draws, 0)
    return {"w0": w, "p0": p}


def fit(every: Any, batches: Batches, draws: Draws) -> Parameters:
    """Pretrain layer by layer, then fine-tune, on batches from every (blocks, subjects, voxels).

    The batches are of one sample for all blocks, or of one for each.
    """
    ops, learners = _ops(every), len(draws.keep)
    x = _batched(every, batches)
    pool = ops.to_device_of(x, draws.pool)
    layers = []
    for k, (inputs, units) in enumerate(pairwise(draws.widths)):
        w = ops.zeros(x, learners, inputs, units)
        w += ops.stretches(pool, draws.weight_starts[:, k], inputs * units).reshape(w.shape)
        w -= 0.5
        w *= 2 * draws.bound(k)
        layers.append((w, ops.zeros(x, learners, 1, units)))
    h = x
    for k, layer in enumerate(layers[:-1] if draws.pretraining_epochs else ()):
        if k:
            sums = weighted_inputs(h.reshape(len(h), h.shape[1] * h.shape[2], -1), *layers[k - 1])
            h = ops.zeros(x, learners, *x.shape[1:3], draws.widths[k])
            ops.tanh(sums, out=h.reshape(sums.shape))
        _pretrain(h, batches.shares, layer, pool, draws, k)
    _fine_tune(x, batches, layers, draws)
    return {f"{name}{k}": v for k, layer in enumerate(layers) for name, v in zip("wp", layer, strict=True)}


def empty_stack(shape: tuple[int, int, int], device: str) -> Any:
    """Room on a device for x (blocks, subjects, voxels), which `put` fills."""
    if device == "cpu":
        return np.empty(shape, np.float32)
    import torch

    return torch.empty(shape, dtype=torch.float32, device=device)


def put(stack: Any, blocks: slice, values: np.ndarray) -> None:
    """Copy some blocks to their place on the device."""
    stack[blocks] = values if isinstance(stack, np.ndarray) else _ops(stack).to_device_of(stack, values)


def to_host(values: Any) -> np.ndarray:
    """A copy from the device, unless they are on the host already."""
    return values if isinstance(values, np.ndarray) else values.cpu().numpy()


def train(x: Any, batches: Batches, draws: Draws) -> tuple[Parameters, Any]:
    """Train on one thread or one GPU, wherever x (blocks, subjects, voxels) lies.

    Returns the parameters, and the outputs (learners, subjects) for every subject of x, on that device.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # Divergence is reported by pooling.
        parameters = fit(x, batches, draws)
        return parameters, outputs(parameters, x, _ops(x).tanh)
