"""The sparse variational process and its likelihood, as GPyTorch modules."""

from typing import Any

import gpytorch
import torch
from gpytorch.distributions import MultivariateNormal
from gpytorch.variational import NaturalVariationalDistribution, VariationalStrategy
from torch import Tensor
from torch.distributions import Normal

from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.evidence import NOISE_FLOOR
from distmarker.onset.sparse.kernel import ExpressionKernel
from distmarker.onset.sparse.posterior import JITTER


class SparseProcess(gpytorch.models.ApproximateGP):
    """A process with an expression's kernel, whose inducing `points` (points, features) are learned too."""

    def __init__(self, expression: Expression, points: Tensor) -> None:
        values = NaturalVariationalDistribution(len(points), mean_init_std=0.0)
        super().__init__(VariationalStrategy(self, points, values, jitter_val=JITTER))
        self.kernel = ExpressionKernel(expression)

    def forward(self, x: Tensor) -> MultivariateNormal:
        """The prior at rows x."""
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


class CensoredNormal(gpytorch.likelihoods.Likelihood):
    """Normal noise, whose log variance is the kernel's first parameter. A censored y is a lower bound."""

    def __init__(self, kernel: ExpressionKernel) -> None:
        super().__init__()
        self.kernel, self.quadrature = kernel, gpytorch.utils.quadrature.GaussHermiteQuadrature1D()

    def forward(self, function_samples: Tensor, *args: Any, **kwargs: Any) -> Normal:
        """The distribution of the target, before any censoring."""
        return Normal(function_samples, (self.kernel.vector[0].exp() + NOISE_FLOOR).sqrt())

    def expected_log_prob(self, y: Tensor, function: MultivariateNormal, event: Tensor) -> Tensor:
        """Each row's expected log likelihood: in closed form for a density, and by quadrature for a tail."""
        around = self.forward(function.mean)
        density = around.log_prob(y) - function.variance / (2 * around.variance)
        tail = self.quadrature(lambda f: torch.special.log_ndtr((f - y) / around.scale), function)
        return torch.where(event, density, tail)
