"""An expression as a GPyTorch kernel, whose backward pass is the closed-form gradient."""

from typing import Any

import gpytorch
import torch
from torch import Tensor

from distmarker.onset.kernels.covariance import Covariance
from distmarker.onset.kernels.expression import Expression


class _ClosedForm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vector: Tensor, expression: Expression, x: Tensor) -> Tensor:
        rows = x.numpy()
        ctx.covariance = Covariance(expression.at(vector.detach().numpy()), rows, rows)
        return ctx.covariance.matrix.clone()

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None, None]:
        gradient = torch.from_numpy(ctx.covariance.gradient(((weights + weights.T) / 2).contiguous()))
        return torch.cat([gradient.new_zeros(1), gradient]), None, None


class ExpressionKernel(gpytorch.kernels.Kernel):
    """Any expression, for inputs (rows, features) on the CPU. Its one parameter is `Expression.vector`.

    Gradients reach the parameters only: none flows to the inputs.
    """

    def __init__(self, expression: Expression) -> None:
        super().__init__()
        self.expression = expression
        self.register_parameter("vector", torch.nn.Parameter(torch.from_numpy(expression.vector())))

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        """The covariance of two sets of rows, or its diagonal."""
        left, right = x1.detach().double(), x2.detach().double()
        if not torch.is_grad_enabled():
            matrix = Covariance(
                self.expression.at(self.vector.detach().numpy()), left.numpy(), right.numpy()
            ).matrix
        elif torch.equal(left, right):
            matrix = _ClosedForm.apply(self.vector, self.expression, left)
        else:
            matrix = _ClosedForm.apply(self.vector, self.expression, torch.cat([left, right]))
            matrix = matrix[: len(left), len(left) :]
        return matrix.diagonal() if diag else matrix
