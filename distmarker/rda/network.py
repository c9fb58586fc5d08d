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


def _sigmoid(values: np.ndarray) -> np.ndarray:
    # NumPy's tanh is vectorised and cannot overflow; SciPy's expit takes several times as long.
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def outputs(parameters: Mapping[str, Any], x: Any, sigmoid: Callable[[Any], Any] = _sigmoid) -> Any:
    """Each learner's output in (0, 1): (learners, subjects), from x (blocks, subjects, voxels).

    Works on NumPy arrays, so that scoring does not load torch, and on tensors given `torch.sigmoid`.
    """
    first = parameters["w0"]
    h = (x[:, None] @ first.reshape(len(x), -1, *first.shape[1:])).reshape(len(first), x.shape[1], -1)
    h = sigmoid(h + parameters["p0"])
    for k in range(1, depth(parameters)):
        h = sigmoid((h - 0.5) @ parameters[f"w{k}"] + parameters[f"p{k}"])
    return h[:, :, 0]
