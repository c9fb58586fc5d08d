"""An expression as a GPyTorch kernel, on any device, with gradients for its parameters and its inputs."""

import math
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor

from distmarker.onset.kernels.expression import Base, Expression
from distmarker.onset.kernels.families import FAMILIES
from distmarker.onset.likelihoods.evidence import CONSTANT


def _points(family: str, x: Tensor, values: Tensor) -> Tensor:
    """The embeddings of `kernels.families`, whose own gradients are closed-form, for the CPU, and omit x."""
    if FAMILIES[family].profile == "dot":
        shapes = x - values[1] if family == "LIN" else torch.tanh((x - values[1]) * values[2].exp() / 2)
        return shapes * (values[0] - values[0].mean()).exp() / math.sqrt(x.shape[1])
    if family == "PER":
        angles = x * (2 * math.pi * values[1].exp())
        return torch.cat([angles.cos() * values[0].exp(), angles.sin() * values[0].exp()], 1)
    return x * values[0].exp()


def _base(base: Base, values: Tensor, x1: Tensor, x2: Tensor, diag: bool) -> Tensor:
    left, right = (_points(base.family, x[:, list(base.features)], values) for x in (x1, x2))
    profile = FAMILIES[base.family].profile
    if profile == "dot":
        return (left * right).sum(1) if diag else left @ right.T
    if diag:
        squares = (left - right).square().sum(1)
    else:
        squares = torch.addmm(left.square().sum(1, True) + right.square().sum(1), left, right.T, alpha=-2)
    if profile == "gaussian":
        return (-0.5 * squares.clamp(0, 200)).exp()
    distance = ((3 if profile == "matern32" else 5) * squares).clamp(1e-20, 1e4).sqrt()
    return (1 + distance + (0 if profile == "matern32" else distance.square() / 3)) * (-distance).exp()


class ExpressionKernel(gpytorch.kernels.Kernel):
    """An expression plus the constant, for inputs (rows, features). Its parameter is `Expression.vector`."""

    def __init__(self, expression: Expression) -> None:
        super().__init__()
        self._places = expression.at(np.arange(len(expression.vector())))
        self.register_parameter("vector", torch.nn.Parameter(torch.from_numpy(expression.vector())))

    def expression(self) -> Expression:
        """The expression at the current parameters."""
        return self._places.at(self.vector.detach().cpu().numpy().copy())

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        """The covariance of two sets of rows, or its diagonal."""
        total = x1.new_full((len(x1),) if diag else (len(x1), len(x2)), CONSTANT)
        for term in self._places.terms:
            product = self.vector[int(term.level)].exp()
            for base in term.factors:
                values = self.vector.narrow(0, int(base.values[0, 0]), base.values.size)
                product = product * _base(base, values.view(base.values.shape), x1, x2, diag)
            total = total + product
        return total
