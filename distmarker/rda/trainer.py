"""Trains many stacked denoising autoencoders at once, by SGD with explicit gradients.

Every tensor has the learner first. A step is a dozen batched operations on buffers that are reused,
with no autograd graph and, on CUDA, no synchronisation. The right operand of each large product is
untransposed where it can be: MKL is three times slower otherwise.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from distmarker.rda.draws import Draws
from distmarker.rda.network import Parameters, outputs

_times_slope = torch.ops.aten.sigmoid_backward.grad_input
_CACHED_WEIGHTS = 2**17
"""First-layer weights trained together on a CPU, so that a step stays near the L2 cache."""


def _parts(learners: int, inputs: int, units: int, per_block: int, device: torch.device) -> Iterator[slice]:
    """Whole blocks of learners that train together."""
    size = learners if device.type == "cuda" else _CACHED_WEIGHTS // (inputs * units)
    count = -(-learners // max(per_block, size))
    edges = (
        np.linspace(0, learners // per_block, min(count, learners // per_block) + 1).astype(int) * per_block
    )
    return (slice(start, stop) for start, stop in pairwise(edges.tolist()))


def _pretrain(
    x: Tensor, w: Tensor, p: Tensor, keep: Tensor, rate: Tensor, count: int, cuts: list[int]
) -> None:
    """Fit one tied-weight denoising layer in place, on `count` batches, by half the mean squared error.

    x (sources, subjects, inputs) feeds consecutive learners. Step s corrupts it with the stretch of
    `keep` (learners, length) that starts at `cuts[s]`.
    """
    learners, inputs, units = w.shape
    q = w.new_zeros(learners, 1, inputs)
    batches = x[:, None].tensor_split(count, 2)
    buffers = {}
    for size in {part.shape[2] for part in batches}:
        wide, narrow = w.new_empty(2, learners, size, inputs), w.new_empty(2, learners, size, units)
        step = -rate / (size * inputs)
        spread = wide.view(2, len(x), -1, size, inputs)
        row = step.expand(learners, 1, size).contiguous()
        buffers[size] = (*wide, *wide.mT, *spread, *narrow, step, row, torch.ones_like(row))
    spread_q, spread_keep, w_t = q.view(len(x), -1, 1, inputs), keep.view(len(x), -1, keep.shape[1]), w.mT
    for number, cut in enumerate(cuts):
        clean = batches[number % len(batches)]
        size = clean.shape[2]
        noisy, error, noisy_t, error_t, spread_noisy, spread_error, h, dh, step, row, ones = buffers[size]
        torch.mul(clean, spread_keep[..., cut : cut + size * inputs].view_as(spread_noisy), out=spread_noisy)
        torch.baddbmm(p, noisy, w, out=h).sigmoid_()
        torch.sub(spread_q, clean, out=spread_error)
        centred = h - 0.5
        error.baddbmm_(centred, w_t)
        _times_slope(torch.bmm(error, w, out=dh).mul_(step), h, grad_input=dh)
        w.baddbmm_(noisy_t, dh).baddbmm_(error_t, centred.mul_(step))
        p.baddbmm_(ones, dh)
        q.baddbmm_(row, error)


def _fine_tune(
    x: Tensor, y: Tensor, weight: Tensor, layers: list, rate: Tensor, count: int, epochs: int
) -> None:
    """Fit whole networks in place, on `count` batches, minimising the weighted mean cross-entropy."""
    (w0, p0), upper = layers[0], layers[1:]
    learners, inputs, units = w0.shape
    blocks, per_block = len(x), learners // len(x)
    # Uncorrupted, a block's learners share their input, so their first layers form one wider product.
    wide = w0.view(blocks, per_block, inputs, units).transpose(1, 2).reshape(blocks, inputs, -1)
    steps = [
        (part, part.mT, labels, -rate * weights / len(labels), w0.new_ones(learners, 1, len(labels)))
        for part, labels, weights in zip(
            x.tensor_split(count, 1), y.tensor_split(count), weight.tensor_split(count), strict=True
        )
    ]
    for part, part_t, labels, step, ones in steps * epochs:
        size = len(labels)
        h = w0.new_empty(learners, size, units)
        summed = torch.bmm(part, wide).view(blocks, size, per_block, units).transpose(1, 2)
        torch.add(summed, p0.view(blocks, per_block, 1, units), out=h.view(blocks, per_block, size, units))
        below = []
        for w, p in upper:
            centred = h.sigmoid_() - 0.5
            below.append((w, p, h, centred))
            h = torch.baddbmm(p, centred, w)
        delta = h.sigmoid_().sub_(labels).mul_(step)
        for w, p, h, centred in reversed(below):
            back = delta * w.mT if w.shape[2] == 1 else torch.bmm(delta, w.mT)
            w.baddbmm_(centred.mT, delta)
            p.baddbmm_(ones, delta)
            delta = _times_slope(back, h, grad_input=back)
        p0.baddbmm_(ones, delta)
        wide.baddbmm_(
            part_t, delta.view(blocks, per_block, size, units).transpose(1, 2).reshape(blocks, size, -1)
        )
    w0.copy_(wide.view(blocks, inputs, per_block, units).transpose(1, 2).reshape(w0.shape))


def fit(x: Tensor, y: Tensor, draws: Draws) -> Parameters:
    """Pretrain layer by layer, then fine-tune, on x (blocks, subjects, voxels) and y (subjects,).

    Batches are consecutive subjects, in sizes that differ by at most one.
    Controls (1) and cases (0) weigh the same in total.
    """
    learners, per_block = len(draws.keep), len(draws.keep) // len(x)

    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=x.dtype, device=x.device)

    pool = tensor(draws.pool)

    def stretches(starts: np.ndarray, length: int) -> Tensor:
        return pool.unfold(0, length, 1)[torch.tensor(starts, device=x.device)]

    keep, pretraining, tuning = (
        tensor(v)[:, None, None] for v in (draws.keep, draws.pretraining, draws.tuning)
    )
    layers, h = [], x
    for k, (inputs, units) in enumerate(pairwise(draws.widths)):
        w = stretches(draws.weight_starts[:, k], inputs * units).sub_(0.5).mul_(2 * draws.bound(k))
        w, p = w.view(learners, inputs, units), x.new_zeros(learners, 1, units)
        layers.append((w, p))
        if k == len(draws.widths) - 2:
            break
        sharing = learners // len(h)
        following = x.new_empty(learners, x.shape[1], units)
        for part in _parts(learners, inputs + 32, units, sharing, x.device):
            source = h[part.start // sharing : part.stop // sharing]
            kept = stretches(draws.mask_starts[part, k], draws.mask_length(k)).lt_(keep[part, 0])
            _pretrain(
                source,
                w[part],
                p[part],
                kept,
                pretraining[part],
                draws.batches(len(y)),
                draws.cuts(k, len(y)),
            )
            if k < len(draws.widths) - 3:
                for t in range(sharing):
                    each = slice(part.start + t, part.stop, sharing)
                    following[each] = torch.baddbmm(p[each], source, w[each]).sigmoid_().sub_(0.5)
        h = following
    share = y.mean()
    weight = 0.5 * (y / share + (1 - y) / (1 - share))
    for part in _parts(learners, draws.widths[0] // 2, draws.widths[1], per_block, x.device):
        source = x[part.start // per_block : part.stop // per_block]
        own = [(w[part], p[part]) for w, p in layers]
        _fine_tune(
            source, y[:, None], weight[:, None], own, tuning[part], draws.batches(len(y)), draws.tuning_epochs
        )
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
        h = outputs(parameters, every, torch.sigmoid)
        return {name: value.cpu().numpy() for name, value in parameters.items()}, h.cpu().numpy()
