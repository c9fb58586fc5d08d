"""A stack of learners: their parameters, and the output that they compute."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Parameters = dict[str, Any]
"""Arrays or tensors, with the learner first. Layer k maps its input by `wk` (inputs, units) and `pk`
(1, units); the last layer is the one output unit. A block's T learners are consecutive."""


def depth(parameters: Mapping[str, Any]) -> int:
    """The number of layers, with the output unit."""
    return sum(name[0] == "w" and name[1:].isdigit() for name in parameters)


def weighted_inputs(x: Any, w: Any, p: Any) -> Any:
    """A layer's sums (learners, subjects, units), from x (sources, subjects, inputs)."""
    (sources, subjects, inputs), units = x.shape, w.shape[2]
    side_by_side = w.reshape(sources, -1, inputs, units).swapaxes(1, 2).reshape(sources, inputs, -1)
    sums = (
        (x @ side_by_side).reshape(sources, subjects, -1, units).swapaxes(1, 2).reshape(-1, subjects, units)
    )
    sums += p
    return sums


def hidden_units(parameters: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """The first layer's units of every learner (learners × units, subjects), from x as for `outputs`."""
    sums = parameters["w0"].swapaxes(1, 2) @ x.swapaxes(1, 2)
    sums += parameters["p0"].swapaxes(1, 2)
    return np.tanh(sums, out=sums).reshape(-1, x.shape[1])


def outputs(parameters: Mapping[str, Any], x: Any, tanh: Callable[..., Any] = np.tanh) -> Any:
    """Each learner's output in (0, 1): (learners, subjects), from x (blocks, subjects, voxels).

    Hidden units are tanh, the sigmoid centred on zero, and the output is the logistic sigmoid. It works
    on NumPy arrays, so that scoring does not load torch, and on tensors given `torch.tanh`.
    """
    h = weighted_inputs(x, parameters["w0"], parameters["p0"])
    for k in range(1, depth(parameters)):
        h = weighted_inputs(tanh(h, out=h), parameters[f"w{k}"], parameters[f"p{k}"])
    return 0.5 + 0.5 * tanh(0.5 * h[:, :, 0])
