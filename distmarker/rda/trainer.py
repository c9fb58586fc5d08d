"""Trains many stacked denoising autoencoders at once, by SGD with explicit gradients.

Every tensor has the learner or the block first. A step is a dozen batched operations on buffers that are
reused, with no autograd graph and, on CUDA, no synchronisation.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from distmarker.rda.draws import Draws
from distmarker.rda.network import Parameters, outputs, weighted_inputs

_times_slope = torch.ops.aten.tanh_backward.grad_input
_CACHED_WEIGHTS = 2**17
"""First-layer weights trained together on a CPU, so that a step stays near the L2 cache."""

Layer = tuple[Tensor, Tensor]
Batch = tuple[Tensor, Tensor, Tensor]


def _parts(sources: int, weights_each: int, device: torch.device) -> list[slice]:
    """Even runs of sources whose learners train together: all of them on a GPU."""
    count = 1 if device.type == "cuda" else min(sources, -(-sources * weights_each // _CACHED_WEIGHTS))
    return [slice(*edges) for edges in pairwise(sources * k // count for k in range(count + 1))]


def _pretrain(batches: list[Tensor], layer: Layer, keep: Tensor, rate: Tensor, cuts: list[int]) -> None:
    """Fit one tied-weight denoising layer in place, by half the mean squared error.

    Each batch (sources, subjects, inputs) feeds consecutive learners. Step s corrupts it with the
    stretch of `keep` (learners, length) that starts at `cuts[s]`.
    """
    w, p = layer
    (learners, inputs, units), sources = w.shape, len(batches[0])
    q = w.new_zeros(learners, 1, inputs)
    buffers = {}
    for size in {batch.shape[1] for batch in batches}:
        wide, narrow = w.new_empty(2, learners, size, inputs), w.new_empty(2, learners, size, units)
        step = -rate / (size * inputs)
        spread, row = wide.view(2, sources, -1, size, inputs), step.expand(learners, 1, size).contiguous()
        masks = keep.view(sources, -1, keep.shape[1]).unfold(2, size * inputs, 1).unflatten(3, (size, inputs))
        buffers[size] = (*wide, *wide.mT, *spread, *narrow, step, row, torch.ones_like(row), masks)
    steps = [(batch[:, None], *buffers[batch.shape[1]]) for batch in batches]
    spread_q, w_t = q.view(sources, -1, 1, inputs), w.mT
    for number, cut in enumerate(cuts):
        clean, noisy, error, noisy_t, error_t, to_noisy, to_error, h, dh, step, row, ones, masks = steps[
            number % len(steps)
        ]
        torch.mul(clean, masks.select(2, cut), out=to_noisy)
        torch.sub(spread_q, clean, out=to_error)
        torch.baddbmm(p, noisy, w, out=h).tanh_()
        error.baddbmm_(h, w_t)
        _times_slope(torch.bmm(error, w, out=dh).mul_(step), h, grad_input=dh)
        q.baddbmm_(row, error)
        p.baddbmm_(ones, dh)
        w.baddbmm_(error_t, h.mul_(step)).baddbmm_(noisy_t, dh)


def _side_by_side(w: Tensor, blocks: int) -> Tensor:
    """Weights (learners, inputs, units) as (blocks, inputs, T, units)."""
    return w.unflatten(0, (blocks, -1)).transpose(1, 2)


def _own_parts(joined: Tensor, per_block: int) -> Tensor:
    """The diagonal parts of (blocks, T × inputs, T × units), as (blocks, T, inputs, units)."""
    return joined.unflatten(2, (per_block, -1)).unflatten(1, (per_block, -1)).diagonal(0, 1, 3).movedim(3, 1)


def _fine_tune(batches: list[Batch], layers: list[Layer], rate: Tensor, epochs: int) -> None:
    """Fit whole networks in place by the weighted mean cross-entropy, on batches of x, y and weights.

    Uncorrupted, a block's T learners share their input. They train as one network that is T times as
    wide and has no links between them, which makes every product larger and the products fewer.
    """
    blocks, first = len(batches[0][0]), layers[0][0]
    per_block = len(first) // blocks
    ws, ps = (
        [_side_by_side(first, blocks).flatten(2).clone(memory_format=torch.contiguous_format)],
        [p.view(blocks, 1, -1) for _, p in layers],
    )
    upper = []
    for w, _ in layers[1:]:
        joined, links, gradient = w.new_zeros(3, blocks, per_block * w.shape[1], per_block * w.shape[2])
        _own_parts(joined, per_block).copy_(w.unflatten(0, (blocks, -1)))
        _own_parts(links, per_block).fill_(1)
        ws.append(joined)
        upper.append((joined, links[0], gradient))
    buffers = {}
    for size in {len(y) for _, y, _ in batches}:
        hs, deltas = zip(*(p.new_empty(2, blocks, size, p.shape[2]) for p in ps), strict=True)
        buffers[size] = hs, [h.mT for h in hs], deltas, first.new_ones(blocks, 1, size)
    steps = [
        (x, x.mT, y, -rate.view(blocks, 1, -1) * weight / len(y), *buffers[len(y)])
        for x, y, weight in batches
    ]
    for x, x_t, y, step, hs, hs_t, deltas, ones in steps * epochs:
        torch.baddbmm(ps[0], x, ws[0], out=hs[0])
        for k in range(1, len(ws)):
            torch.baddbmm(ps[k], hs[k - 1].tanh_(), ws[k], out=hs[k])
        delta = hs[-1].sigmoid_().sub_(y).mul_(step)
        for k, (w, links, gradient) in reversed(list(enumerate(upper))):
            # MKL is several times slower with a transposed right operand than this small copy is.
            back = torch.bmm(delta, w.mT.contiguous(), out=deltas[k])
            w.addcmul_(torch.bmm(hs_t[k], delta, out=gradient), links)
            ps[k + 1].baddbmm_(ones, delta)
            delta = _times_slope(back, hs[k], grad_input=back)
        ps[0].baddbmm_(ones, delta)
        ws[0].baddbmm_(x_t, delta)
    _side_by_side(first, blocks).copy_(ws[0].unflatten(2, (per_block, -1)))
    for (w, _), joined in zip(layers[1:], ws[1:], strict=True):
        w.unflatten(0, (blocks, -1)).copy_(_own_parts(joined, per_block))


def fit(x: Tensor, y: Tensor, draws: Draws) -> Parameters:
    """Pretrain layer by layer, then fine-tune, on x (blocks, subjects, voxels) and y (subjects,).

    Batches are consecutive subjects, in sizes that differ by at most one.
    Controls (1) and cases (0) weigh the same in total.
    """
    learners, count = len(draws.keep), draws.batches(len(y))
    pool, keep, pretraining, tuning = (
        torch.tensor(values).to(x) for values in (draws.pool, draws.keep, draws.pretraining, draws.tuning)
    )

    def stretches(starts: np.ndarray, length: int) -> Tensor:
        return pool.unfold(0, length, 1).index_select(0, torch.tensor(starts, device=x.device))

    layers = []
    for k, (inputs, units) in enumerate(pairwise(draws.widths)):
        w = stretches(draws.weight_starts[:, k], inputs * units).sub_(0.5).mul_(2 * draws.bound(k))
        layers.append((w.view(learners, inputs, units), x.new_zeros(learners, 1, units)))
    h = x
    for k, (w, p) in enumerate(layers[:-1]):
        if k:
            h = weighted_inputs(h, *layers[k - 1]).tanh_()
        each, cuts = learners // len(h), draws.cuts(k, len(y))
        for part in _parts(len(h), each * w.shape[1] * draws.batch, x.device):
            own = slice(part.start * each, part.stop * each)
            kept = stretches(draws.mask_starts[own, k], draws.mask_length(k)).lt_(keep[own, None])
            _pretrain(
                list(h[part].tensor_split(count, 1)),
                (w[own], p[own]),
                kept,
                pretraining[own, None, None],
                cuts,
            )
    each, weight = learners // len(x), 0.5 * (y / y.mean() + (1 - y) / (1 - y.mean()))
    labels = y[:, None].tensor_split(count), weight[:, None].tensor_split(count)
    for part in _parts(len(x), each * layers[0][0][0].numel() // 2, x.device):
        own = slice(part.start * each, part.stop * each)
        batches = list(zip(x[part].tensor_split(count, 1), *labels, strict=True))
        _fine_tune(batches, [(w[own], p[own]) for w, p in layers], tuning[own], draws.tuning_epochs)
    return {f"{name}{k}": v for k, layer in enumerate(layers) for name, v in zip("wp", layer, strict=True)}


def train(
    x: np.ndarray, rows: np.ndarray, y: np.ndarray, draws: Draws, device: str
) -> tuple[Parameters, np.ndarray]:
    """Train on `rows` of x (blocks, subjects, voxels), whose labels are y, on one thread or one GPU.

    Returns the parameters, and the outputs (learners, subjects) for every subject of x.
    """
    torch.set_num_threads(1)
    with torch.inference_mode():
        every = torch.from_numpy(x).to(device)
        chosen = every.index_select(1, torch.tensor(rows, device=device))
        parameters = fit(chosen, torch.tensor(y, dtype=every.dtype, device=device), draws)
        h = outputs(parameters, every, torch.tanh)
        return {name: value.cpu().numpy() for name, value in parameters.items()}, h.cpu().numpy()
