"""The censored likelihood against autograd, quadrature and the exact case."""

import numpy as np
import pytest
import torch
from scipy.stats import norm

from benchmarks.onset import PlainModel
from distmarker.onset.kernels.covariance import Buffers, Covariance
from distmarker.onset.kernels.notation import parse
from distmarker.onset.likelihoods.censored import Censored
from distmarker.onset.likelihoods.evidence import CONSTANT, evidence_and_gradient, noise_variance
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample


def shaken(text, noise=-1.0, seed=0):
    expression = parse(text, list("abc"))
    vector = expression.vector() + 0.4 * np.random.default_rng(seed).normal(size=len(expression.vector()))
    return expression.at(np.append(noise, vector[1:]))


def sample(rows, censoring=0.0, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    onset, last_seen = np.sin(2 * x[:, 0]) + x[:, 1] + 0.5 * rng.normal(size=rows), rng.normal(size=rows)
    last_seen -= censoring
    return Sample(x, np.minimum(onset, last_seen), np.arange(rows), onset <= last_seen)


def laplace_by_autograd(expression, rows):
    """GPyTorch's kernels, and Newton's method as textbooks give it, differentiated through every step."""
    model, vector = PlainModel(expression, rows.x, rows.y), torch.tensor(expression.vector()).requires_grad_()
    y, event, identity = torch.tensor(rows.y), torch.tensor(rows.event), torch.eye(len(rows)).double()
    parameters = [parameter for parameter, _, _ in model.links]
    linked = [link(vector[place]).reshape(parameter.shape) for parameter, place, link in model.links]
    for parameter, value in zip(parameters, linked, strict=True):
        parameter.data.copy_(value)
    covariance, sd = model.forward(torch.tensor(rows.x)).covariance_matrix, model.likelihood.noise.sqrt()

    def derivatives(f):
        density = torch.distributions.Normal(f, sd).log_prob(y)
        total = torch.where(event, density, torch.special.log_ndtr((f - y) / sd)).sum()
        (slope,) = torch.autograd.grad(total, f, create_graph=True)
        return total, slope, -torch.autograd.grad(slope.sum(), f, create_graph=True)[0]

    f = y.clone().requires_grad_()
    for _ in range(25):
        _, slope, curvature = derivatives(f)
        f = torch.linalg.solve(identity + covariance * curvature, covariance @ (curvature * f + slope))
    total, slope, curvature = derivatives(f)
    evidence = total - slope @ f / 2 - torch.logdet(identity + covariance * curvature) / 2
    torch.autograd.backward(linked, torch.autograd.grad(evidence, parameters))
    return evidence.item(), vector.grad.numpy()


@pytest.mark.parametrize("text", ["MEAN", "LIN + SE", "LOGISTIC + LIN(a) * PER(b) * MAT32"])
@pytest.mark.parametrize(("censoring", "noise"), [(-1, -1.0), (2, -1.0), (0, -4.0)])
def test_evidence_and_gradient_match_autograd(text, censoring, noise):
    expression, rows = shaken(text, noise), sample(40, censoring)
    likelihood, buffers = rows.likelihood(), Buffers()
    evidence_and_gradient(shaken(text, seed=5), rows.x, likelihood, buffers)  # Leaves another mode behind.
    value, gradient = evidence_and_gradient(expression, rows.x, likelihood, buffers)
    expected, expected_gradient = laplace_by_autograd(expression, rows)
    assert [value, Posterior(expression, rows).log_likelihood] == pytest.approx([expected] * 2, abs=1e-3)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("event", [(True, True, False), (False, True, False), (False, False, False)])
def test_the_evidence_is_close_to_quadrature(event):
    expression, rows = shaken("SE", noise=0.0), sample(3)
    rows, sd = Sample(rows.x, rows.y, rows.groups, np.array(event)), noise_variance(expression) ** 0.5
    nodes, weights = np.polynomial.hermite_e.hermegauss(50)
    grid = np.indices((50, 50, 50)).reshape(3, -1).T
    f = nodes[grid] @ np.linalg.cholesky(Covariance(expression, rows.x, rows.x, CONSTANT).matrix.numpy()).T
    terms = np.where(event, norm.pdf(rows.y, f, sd), norm.sf(rows.y, f, sd))
    exact = np.log((terms * weights[grid] / weights.sum()).prod(1).sum())
    assert Posterior(expression, rows).log_likelihood == pytest.approx(exact, abs=0.05)


def test_without_censoring_it_is_the_gaussian_likelihood():
    expression, rows = shaken("LIN + SE"), sample(40, -99)
    exact = Sample(rows.x, rows.y, rows.groups)
    found, expected = (
        evidence_and_gradient(expression, s.x, s.likelihood(), Buffers()) for s in (rows, exact)
    )
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-8)


def test_leaving_a_subject_out_is_close_to_refitting_without_it():
    rows, expression = sample(120), shaken("LIN + SE")
    rows = Sample(rows.x, rows.y, rows.groups // 2, rows.event)
    errors, variances = Posterior(expression, rows).left_out()
    for own in rows.groups == np.arange(10)[:, None]:
        rest = Posterior(expression, rows.take(~own))
        np.testing.assert_allclose(errors[own], rows.y[own] - rest.mean(rows.x[own]), atol=0.03)
        np.testing.assert_allclose(variances[own], rest.variance(rows.x[own]), rtol=0.05)


def test_calibration_finds_the_shift_scale_and_skew_of_censored_errors():
    rng = np.random.default_rng(0)
    sd = rng.uniform(0.5, 1, 20_000)
    onset = 0.2 + 1.3 * sd * np.sinh(np.arcsinh(rng.normal(size=20_000)) - 0.3)
    last_seen = rng.normal(size=20_000)
    errors = np.minimum(onset, last_seen)
    found = Censored(errors, onset <= last_seen).calibrate(errors, sd**2)
    assert found == pytest.approx((0.2, 1.3, 0.3), abs=0.04)
