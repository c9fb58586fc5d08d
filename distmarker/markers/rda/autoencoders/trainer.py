"""Trains a stack of learners: lays out their batches, weights and buffers, and runs the loops of `steps`.

Every array has the learner or the block first. It is NumPy's for a CPU, and torch's for a GPU.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from distmarker.markers.link import balanced
from distmarker.markers.rda.autoencoders import steps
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


def _batches(subjects: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Consecutive subjects (count, size) in even batches, and their shares of a batch's mean.

    A short batch is filled with its last subject again, at a share of 0.
    """
    sizes = (subjects // count + (np.arange(count) < subjects % count))[:, None]
    place = np.arange(sizes[0, 0])
    return np.cumsum(sizes, 0) - sizes + np.minimum(place, sizes - 1), (place < sizes) / sizes


def _pretrain(x: Any, shares: np.ndarray, layer: Layer, pool: Any, draws: Draws, k: int) -> None:
    """Fit layer k in place. Each source in x (sources, batches, size, inputs) feeds consecutive learners."""
    ops, (learners, inputs, units), size = _ops(x), layer[0].shape, x.shape[2]
    keep = ops.stretches(pool, draws.mask_starts[:, k], draws.mask_length(k))[:, None]
    keep[...] = keep < ops.to_device_of(x, draws.keep[:, None, None])
    rates = ops.to_device_of(x, -draws.pretraining[:, None, None, None] / inputs) * ops.to_device_of(
        x, shares[..., None]
    )
    shapes = [(size, inputs)] * 2 + [(size, units)] * 2 + [(units, size)]
    buffers = tuple(ops.zeros(x, learners, *shape) for shape in shapes)
    tied = (*layer, ops.zeros(x, learners, 1, inputs))
    ops.run(steps.pretraining, learners, draws.cuts(k, len(shares)), x, rates, keep, tied, buffers)


def _own_part(joined: Any, w: Any, t: int) -> Any:
    """Where learner t of each block lies in weights that are side by side, or along the diagonal."""
    inputs, units = w.shape[1:]
    first = t * inputs % joined.shape[1]
    return joined[:, first : first + inputs, t * units : (t + 1) * units]


def _fine_tune(x: Any, y: np.ndarray, shares: np.ndarray, layers: list[Layer], draws: Draws) -> None:
    """Fit whole networks in place, on batches of x, y and shares.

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
    spares = tuple(ops.zeros(x, blocks, units, size) for _, units in shapes[1:])
    rates = ops.to_device_of(x, -draws.tuning.reshape(blocks, 1, 1, each)) * ops.to_device_of(
        x, shares[..., None]
    )
    labels, upper = ops.to_device_of(x, y[None, ..., None]), (links, gradients, spares)
    ops.run(steps.fine_tuning, blocks, draws.tuning_epochs, x, labels, rates, ws, ps, hs, deltas, upper)
    for k, w, t in parts:
        w[t::each] = _own_part(ws[k], w, t)


def fit(every: Any, rows: np.ndarray, y: np.ndarray, draws: Draws) -> Parameters:
    """Pretrain layer by layer, then fine-tune, on `rows` of every (blocks, subjects, voxels), labelled y.

    Controls (1) and cases (0) weigh the same in total.
    """
    ops, learners = _ops(every), len(draws.keep)
    members, shares = _batches(len(y), draws.batches(len(y)))
    x, pool = (
        ops.zeros(every, len(every), *members.shape, every.shape[2]),
        ops.to_device_of(every, draws.pool),
    )
    x[...] = every[:, ops.to_device_of(x, rows[members])]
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
            sums = weighted_inputs(h.reshape(len(h), members.size, -1), *layers[k - 1])
            h = ops.zeros(x, learners, *members.shape, draws.widths[k])
            ops.tanh(sums, out=h.reshape(sums.shape))
        _pretrain(h, shares, layer, pool, draws, k)
    _fine_tune(x, y[members].astype(float), shares * balanced(y)[members], layers, draws)
    return {f"{name}{k}": v for k, layer in enumerate(layers) for name, v in zip("wp", layer, strict=True)}


def train(
    x: np.ndarray, rows: np.ndarray, y: np.ndarray, draws: Draws, device: str
) -> tuple[Parameters, np.ndarray]:
    """Train on `rows` of x (blocks, subjects, voxels), whose labels are y, on one thread or one GPU.

    Returns the parameters, and the outputs (learners, subjects) for every subject of x.
    """
    if device == "cpu":
        with np.errstate(over="ignore", invalid="ignore"):  # Divergence is reported by pooling.
            parameters = fit(x, rows, y, draws)
            return parameters, outputs(parameters, x)
    import torch

    with torch.inference_mode():
        every = torch.from_numpy(x).to(device)
        parameters = fit(every, rows, y, draws)
        h = outputs(parameters, every, torch.tanh)
        return {name: value.cpu().numpy() for name, value in parameters.items()}, h.cpu().numpy()
