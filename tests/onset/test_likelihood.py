"""Kernels, likelihoods, gradients and predictions against independent references."""

import gpytorch
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from benchmarks.onset import PlainLikelihood
from distmarker.onset.data import Data
from distmarker.onset.fit import FINE, climb, prior, restart
from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.kernels.covariance import Buffers, Covariance
from distmarker.onset.kernels.families import FAMILIES
from distmarker.onset.kernels.notation import parse
from distmarker.onset.likelihoods.evidence import CONSTANT, evidence_and_gradient, noise_variance
from distmarker.onset.posterior import Posterior
from distmarker.onset.preparation import Preparation
from distmarker.onset.sample import Sample
from distmarker.onset.sparse.kernel import ExpressionKernel

NAMES = list("abcd")
KERNELS = [
    *FAMILIES,
    *(f"{family}(b)" for family in FAMILIES),
    *(f"{family}_ISO" for family in FAMILIES),
    "MEAN",
    "LIN(a) * PER(b) * MAT32 + SE(a, c) * LOGISTIC + MAT52",
]


def shaken(text, seed=0, size=0.4):
    expression = parse(text, NAMES)
    vector = expression.vector()
    return expression.at(vector + size * np.random.default_rng(seed).normal(size=len(vector)))


def sample(rows, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    return Sample(x, np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] + 0.3 * rng.normal(size=rows), np.arange(rows))


@pytest.mark.parametrize("text", KERNELS)
def test_likelihood_and_gradient_match_gpytorch_with_autograd(text):
    expression, rows, buffers = shaken(text), sample(50), Buffers()
    evidence_and_gradient(shaken(text, 5), rows.x, rows.likelihood(), buffers)  # Leaves the buffers dirty.
    value, gradient = evidence_and_gradient(expression, rows.x, rows.likelihood(), buffers)
    expected, expected_gradient = PlainLikelihood()(expression, rows.x, rows.likelihood())
    assert value == pytest.approx(expected, rel=1e-9)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-6, atol=1e-8)


def scikit_learn(expression, x, y):
    """SE + MAT52 + MAT32, whose `theta` is each level and its log length scales, then the noise."""
    shapes = (sk.RBF, lambda scales: sk.Matern(scales, nu=2.5), lambda scales: sk.Matern(scales, nu=1.5))
    kernel = sk.ConstantKernel(CONSTANT, "fixed")
    for term, shape in zip(expression.terms, shapes, strict=True):
        kernel += sk.ConstantKernel(np.exp(term.level)) * shape(np.exp(-term.factors[0].values[0]))
    kernel += sk.WhiteKernel(noise_variance(expression))
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)


@pytest.mark.parametrize("count", [60, 850])
def test_likelihood_gradient_and_predictions_match_scikit_learn(count):
    expression, rows, new = shaken("SE + MAT52 + MAT32"), sample(count), sample(300, 2).x
    reference = scikit_learn(expression, rows.x, rows.y)
    expected, slopes = reference.log_marginal_likelihood(reference.kernel_.theta, eval_gradient=True)
    value, gradient = evidence_and_gradient(expression, rows.x, rows.likelihood(), Buffers())
    by_term = slopes[:-1].reshape(3, 5)
    by_noise = slopes[-1] * np.exp(expression.noise) / noise_variance(expression)
    np.testing.assert_allclose(gradient, [by_noise, *by_term[:, 0], *-by_term[:, 1:].ravel()], rtol=1e-6)
    posterior = Posterior(expression, rows)
    assert [value, posterior.log_likelihood] == pytest.approx([expected, expected], rel=1e-9)
    mean, sd = reference.predict(new, return_std=True)
    np.testing.assert_allclose(posterior.mean(new), mean, rtol=1e-6)
    np.testing.assert_allclose(np.sqrt(posterior.variance(new)), sd, rtol=1e-6)


def test_a_model_has_the_exact_bic_in_the_targets_units():
    rows = sample(801)
    data = Data(rows.x, np.empty((801, 0)), 7 * rows.y + 3, rows.groups, tuple(NAMES))
    model = KernelModel(data, Preparation.learn(data)).refit(parse("SE(a) + LIN(b)", NAMES))
    x, (linear, smooth) = (rows.x - rows.x.mean(0)) / rows.x.std(0), model.expression.terms
    gaps = (x[:, :1] - x[:, 0]) * np.exp(smooth.factors[0].values[0])
    covariance = np.exp(smooth.level - gaps**2 / 2) + np.exp(linear.level) * np.outer(x[:, 1], x[:, 1])
    covariance = data.y.var() * (covariance + CONSTANT + noise_variance(model.expression) * np.eye(801))
    y = data.y - data.y.mean()
    deviance = y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(2 * np.pi * covariance)[1]
    assert model.bic == pytest.approx(deviance + 4 * np.log(801), rel=1e-9)


def test_the_logistic_kernel_is_a_weighted_sum_of_centred_logistics():
    expression, x = shaken("LOGISTIC"), sample(20).x
    weight, shift, slope = expression.terms[0].factors[0].values
    shapes = expit(np.exp(slope) * (x - shift)) - 0.5
    weights = np.exp(expression.terms[0].level + 2 * (weight - weight.mean()))
    np.testing.assert_allclose(Covariance(expression, x, x).matrix, (shapes * weights) @ shapes.T, rtol=1e-9)


@given(st.sampled_from(KERNELS), st.integers(0, 10_000))
def test_every_kernel_is_positive_semi_definite(text, seed):
    x = sample(40, seed).x
    x[1] = x[0]
    matrix = Covariance(shaken(text, seed, 1.5), x, x).matrix.numpy()
    np.testing.assert_allclose(matrix, matrix.T, rtol=1e-9, atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() >= -1e-9 * np.abs(matrix).max()


@pytest.mark.parametrize("text", [KERNELS[-1], "LIN + LOGISTIC_ISO + LIN(a) * SE(b)"])
def test_bic_counts_the_parameters_that_change_the_covariance(text):
    start, x = parse(text, NAMES), sample(30).x
    vector = shaken(text).vector()

    def covariance(values):
        canonical = type(start).of(
            [type(term).of(term.factors, term.level) for term in start.at(values).terms]
        )
        return Covariance(canonical, x, x).matrix.numpy().ravel()

    slopes = [covariance(vector + step) - covariance(vector - step) for step in 1e-5 * np.eye(len(vector))]
    assert start.size == 1 + np.linalg.matrix_rank(np.array(slopes), tol=1e-10)


def test_leaving_a_subject_out_matches_refitting_without_it():
    rows, expression = sample(30), shaken("SE + LIN")
    rows = Sample(rows.x, rows.y, np.random.default_rng(0).integers(0, 14, 30))
    errors, variances = Posterior(expression, rows).left_out()
    for group in np.unique(rows.groups):
        own = rows.groups == group
        rest = Posterior(expression, rows.take(~own))
        np.testing.assert_allclose(errors[own], rows.y[own] - rest.mean(rows.x[own]), rtol=1e-7)
        np.testing.assert_allclose(variances[own], rest.variance(rows.x[own]), rtol=1e-7)


@pytest.mark.parametrize("text", [KERNELS[-1], "LOGISTIC_ISO + PER_ISO * LIN"])
def test_the_gpytorch_kernel_gives_the_same_likelihood_and_gradient(text):
    expression, rows = shaken(text), sample(30)
    kernel, x = ExpressionKernel(expression), torch.tensor(rows.x)
    covariance = kernel(x).to_dense() + noise_variance(expression) * torch.eye(30).double()
    total = gpytorch.distributions.MultivariateNormal(x.new_zeros(30), covariance).log_prob(
        torch.tensor(rows.y)
    )
    total.backward()
    value, gradient = evidence_and_gradient(expression, rows.x, rows.likelihood(), Buffers())
    assert total.item() == pytest.approx(value, rel=1e-9)
    np.testing.assert_allclose(kernel.vector.grad[1:], gradient[1:], rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(kernel(x[:4], x).to_dense().detach(), kernel(x).to_dense().detach()[:4])
    np.testing.assert_allclose(kernel(x, diag=True).detach(), kernel(x).to_dense().diagonal().detach())


def test_a_fit_ends_where_the_posterior_is_flat_and_a_restart_gets_there_too():
    rows = sample(80)
    fitted, height = climb(parse("SE(a) + LIN(b)", NAMES), rows, FINE / 100)
    mean, precision = prior(fitted)
    slope = evidence_and_gradient(fitted, rows.x, rows.likelihood(), Buffers())[1] - precision @ (
        fitted.vector() - mean
    )
    assert np.abs(slope[fitted.vector() != 0]).max() < 0.01
    assert noise_variance(fitted) == pytest.approx(0.09, rel=0.4)
    assert restart(fitted, rows, np.random.default_rng(0))[1] == pytest.approx(height, abs=0.5)
