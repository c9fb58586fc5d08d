"""The same learners written plainly with autograd: the trainer's rivals, and its tests' reference."""

from itertools import pairwise

import torch
from torch.nn.functional import binary_cross_entropy_with_logits


def reconstruction_loss(parameters, clean, mask):
    """Half the mean squared error of a tied denoising layer, summed over any leading learners."""
    w, p, q = parameters
    error = torch.tanh((clean * mask) @ w + p) @ w.mT + q - clean
    return 0.5 * error.square().mean((-2, -1)).sum()


def label_loss(parameters, x, y, weight):
    """The weighted mean cross-entropy of a whole network, summed over any leading learners."""
    logits = x @ parameters[0] + parameters[1]
    for w, p in zip(parameters[2::2], parameters[3::2], strict=True):
        logits = torch.tanh(logits) @ w + p
    losses = binary_cross_entropy_with_logits(logits[..., 0], y.expand(logits.shape[:-1]), reduction="none")
    return (weight * losses).mean(-1).sum()


def with_autograd(loss):
    """A step of SGD, in place."""

    def step(parameters, rate, *batch):
        leaves = [value.detach().requires_grad_() for value in parameters]
        for value, gradient in zip(
            parameters, torch.autograd.grad(loss(leaves, *batch), leaves), strict=True
        ):
            value.addcmul_(gradient, rate, value=-1)
        return parameters

    return step


def with_vmap(loss):
    """A step of SGD, mapped over learners."""
    gradients = torch.vmap(
        torch.func.grad(loss), (0, 0, 0) if loss is reconstruction_loss else (0, 0, None, None)
    )

    def step(parameters, rate, *batch):
        return [value - rate * g for value, g in zip(parameters, gradients(parameters, *batch), strict=True)]

    return step


def steps(make):
    """The pretraining and fine-tuning steps that `make` builds."""
    return make(reconstruction_loss), make(label_loss)


def fit(x, y, draws, chosen, both_steps):
    """Train the learner numbered `chosen` alone, or a slice of learners together. Returns w0, p0, w1, ..."""
    pretrain, tune = both_steps
    pool, count = torch.tensor(draws.pool).to(x), -(-len(y) // draws.batch)
    x = x[(torch.arange(len(draws.keep)) // (len(draws.keep) // len(x)))[chosen]]
    lead = x.shape[:-2]
    keep, pretraining, tuning = (
        torch.tensor(values[chosen]).to(x).reshape(*lead, 1, 1)
        for values in (draws.keep, draws.pretraining, draws.tuning)
    )

    def cut(starts, length):
        return pool.unfold(0, length, 1)[torch.tensor(starts)].clone()

    parameters, h = [], x
    for k, (inputs, units) in enumerate(pairwise(draws.widths)):
        w = (2 * cut(draws.weight_starts[chosen, k], inputs * units) - 1) * draws.bound(k)
        layer = [w.view(*lead, inputs, units), x.new_zeros(*lead, 1, units), x.new_zeros(*lead, 1, inputs)]
        if k < len(draws.widths) - 2:
            masks = (cut(draws.mask_starts[chosen, k], draws.mask_length(k)) < keep[..., 0]).to(x)
            batches = [batch.contiguous() for batch in h.tensor_split(count, -2)]
            for number, start in enumerate(draws.cuts(k, count).tolist()):
                clean = batches[number % count]
                mask = masks[..., start : start + clean.shape[-2] * inputs].reshape(clean.shape)
                layer = pretrain(layer, pretraining, clean, mask)
            h = torch.tanh(h @ layer[0] + layer[1])
        parameters += layer[:2]
    weight = torch.where(y == 1, 0.5 / y.mean(), 0.5 / (1 - y.mean()))
    inputs = [batch.contiguous() for batch in x.tensor_split(count, -2)]
    for batch in (
        list(zip(inputs, y.tensor_split(count), weight.tensor_split(count), strict=True))
        * draws.tuning_epochs
    ):
        parameters = tune(parameters, tuning, *batch)
    return parameters
