"""The kernel search beside GPyTorch's own kernels and autograd, at the paper's size.

The rival runs the same search, with the same priors, starts, optimiser and tolerances, on one thread and on
every core. Workers are started and warmed before the clock, on both sides of a ratio.
"""

import time
from contextlib import ExitStack
from functools import partial, reduce
from operator import add, mul

import gpytorch
import numpy as np
import torch
from gpytorch.constraints import Positive
from linear_operator import to_linear_operator

from benchmarks.harness import main, race
from distmarker.cluster import open_runner
from distmarker.cluster.machine import cores
from distmarker.onset.data import Data
from distmarker.onset.kernels.covariance import Buffers
from distmarker.onset.kernels.notation import parse
from distmarker.onset.learn import held_out_folds, learn_and_assess
from distmarker.onset.likelihoods.evidence import CONSTANT, NOISE_FLOOR, evidence_and_gradient
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample
from distmarker.onset.search.candidate import Bench
from distmarker.onset.search.greedy import Searcher
from distmarker.onset.tasks import drive, one_thread
from distmarker.settings.compute import Compute
from distmarker.settings.onset import KernelSearchSettings


def logarithmic():
    return Positive(transform=torch.exp, inv_transform=torch.log)


class DotKernel(gpytorch.kernels.Kernel):
    """The shifted linear and the linear-logistic kernel, which GPyTorch lacks, left to autograd."""

    def __init__(self, base):
        super().__init__(active_dims=base.features)
        self.register_parameter("values", torch.nn.Parameter(torch.zeros(base.values.shape)))

    def forward(self, x1, x2, **_):
        def points(x):
            shape = x - self.values[1]
            if len(self.values) == 3:
                shape = 2 * (torch.sigmoid(shape * self.values[2].exp()) - 0.5)
            return shape * (self.values[0] - self.values[0].mean()).exp()

        return points(x1) @ points(x2).T / x1.shape[1]


def built_in(base):
    """GPyTorch's kernel for a base kernel, and each of its parameters as a function of our values."""
    if base.family in ("LIN", "LOGISTIC"):
        kernel = DotKernel(base)
        return kernel, [(kernel.values, lambda values: values)]
    options = {
        "ard_num_dims": base.values.shape[1],
        "active_dims": base.features,
        "lengthscale_constraint": logarithmic(),
    }
    if base.shared:
        del options["ard_num_dims"]
    if base.family == "PER":
        kernel = gpytorch.kernels.PeriodicKernel(period_length_constraint=logarithmic(), **options)
        return kernel, [
            (kernel.raw_lengthscale, lambda v: -2 * v[0]),
            (kernel.raw_period_length, lambda v: -v[1]),
        ]
    smoothness = {"MAT32": 1.5, "MAT52": 2.5}.get(base.family)
    kernel = (
        gpytorch.kernels.MaternKernel(smoothness, **options)
        if smoothness
        else gpytorch.kernels.RBFKernel(**options)
    )
    return kernel, [(kernel.raw_lengthscale, lambda values: -values[0])]


class PlainModel(gpytorch.models.ExactGP):
    """An expression as an ordinary GPyTorch model."""

    def __init__(self, expression, x, y):
        noise = gpytorch.constraints.GreaterThan(NOISE_FLOOR, transform=torch.exp, inv_transform=torch.log)
        super().__init__(
            torch.tensor(x), torch.tensor(y), gpytorch.likelihoods.GaussianLikelihood(noise_constraint=noise)
        )
        places = expression.at(np.arange(len(expression.vector())))
        self.links, terms = [(self.likelihood.raw_noise, 0, torch.clone)], []
        for term in places.terms:
            factors = []
            for base in term.factors:
                kernel, links = built_in(base)
                factors.append(kernel)
                self.links += [(parameter, torch.tensor(base.values), link) for parameter, link in links]
            terms.append(
                gpytorch.kernels.ScaleKernel(reduce(mul, factors), outputscale_constraint=logarithmic())
            )
            self.links.append((terms[-1].raw_outputscale, int(term.level), torch.clone))
        self.kernel = reduce(add, terms) if terms else None
        self.double()

    def forward(self, x):
        covariance = self.kernel(x).to_dense() if self.kernel else x.new_zeros(len(x), len(x))
        lazy = to_linear_operator(covariance + CONSTANT)
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), lazy)

    def likelihood_and_gradient(self, values):
        vector = torch.tensor(values, requires_grad=True)
        linked = [link(vector[place]).reshape(parameter.shape) for parameter, place, link in self.links]
        parameters = [parameter for parameter, _, _ in self.links]
        for parameter, value in zip(parameters, linked, strict=True):
            parameter.data.copy_(value)
        with gpytorch.settings.fast_computations(False, False, False), gpytorch.settings.debug(False):
            total = self.likelihood(self(*self.train_inputs)).log_prob(self.train_targets)
        torch.autograd.backward(linked, torch.autograd.grad(total, parameters))
        return total.item(), vector.grad.numpy()


class PlainLikelihood:
    """Stands in for `evidence_and_gradient`, and keeps its model while the structure and rows stay."""

    key = x = model = None

    def __call__(self, expression, x, likelihood, buffers=None):
        if expression.key != self.key or x is not self.x:
            self.key, self.x, self.model = expression.key, x, PlainModel(expression, x, likelihood.y)
        try:
            return self.model.likelihood_and_gradient(expression.vector())
        except RuntimeError as error:
            raise FloatingPointError(str(error)) from error


def cohort(rows, features):
    """Correlated volumes, with a target that saturates in some and has one interaction."""
    rng = np.random.default_rng(0)
    x = 0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, features))
    y = np.tanh(2 * x[:, :3]).sum(1) + 0.7 * x[:, 0] * x[:, 3] + 0.2 * x[:, 4:].sum(1) + rng.normal(size=rows)
    return Sample(x, (y - y.mean()) / y.std(), np.arange(rows))


def one_evaluation(train, calls):
    expression = parse("SE + MAT52", [str(j) for j in range(train.x.shape[1])])

    def repeated(evidence, buffers):
        def call():
            start = time.thread_time()
            for _ in range(calls):
                value = evidence(expression, train.x, train.likelihood(), buffers)[0]
            each = 1000 * (time.thread_time() - start) / calls
            return f"log likelihood {value:.6f}; {each:.1f} ms of CPU each"

        evidence(expression, train.x, train.likelihood(), buffers)
        return call

    with one_thread():
        contenders = {
            "distmarker": repeated(evidence_and_gradient, Buffers()),
            "GPyTorch with autograd": repeated(PlainLikelihood(), None),
        }
        size = " × ".join(map(str, train.x.shape))
        return race(f"{calls} likelihoods and gradients, SE + Matérn, {size}, one core", contenders, 5)


def search(train, test, settings, mapper, evidence=evidence_and_gradient):
    searcher = Searcher("search", Bench(train, evidence=evidence), settings)
    tree = drive(searcher.search(), mapper)
    kernel = drive(searcher.polish(tree.best.scores), mapper)
    error = np.mean((Posterior(kernel, train).mean(test.x) - test.y) ** 2)
    return f"held-out MSE {error:.4f}; {len(tree.nodes)} candidates"


def serial(threads, _, tasks):
    torch.set_num_threads(threads)
    return [task.call() for task in tasks]


def whole_fit(train, settings, mapper, censored=False):
    """With `censored`, the target is a log time, and follow-up ends before about 60% of the onsets."""
    names, y, event = tuple(str(j) for j in range(train.x.shape[1])), train.y, None
    if censored:
        last_seen = np.random.default_rng(1).normal(-0.35, 1, len(y))
        y, event = np.exp(np.minimum(y, last_seen)), y <= last_seen
    data = Data(train.x, np.empty((len(train), 0)), y, train.groups, names, event)
    learned, _ = drive(learn_and_assess(data, settings, held_out_folds(data, settings, 5), [1.0]), mapper)
    return f"BIC {learned.details['bic']:.6f}"


def warm(_):
    time.sleep(0.2)
    return whole_fit(cohort(30, 4), KernelSearchSettings(kernel="LIN", restarts=0), map)


def run(quick):
    rows, features = (40, 4) if quick else (440, 15)
    everyone = cohort(rows + 1000, features)
    train, test = everyone.take(np.arange(rows)), everyone.take(np.arange(rows, len(everyone)))
    paper = KernelSearchSettings(bases="ard", stop="paper", max_layers=1 if quick else 3)
    default = KernelSearchSettings(max_layers=1, restarts=0) if quick else KernelSearchSettings()
    results = one_evaluation(train, 2 if quick else 50)
    with ExitStack() as stack:
        mappers = {"in this process": map} if quick else {}
        for name, count in () if quick else (("2 workers", 2), ("1 worker", 1)):
            runner = stack.enter_context(open_runner(Compute(workers=count, device="cpu")))
            list(runner.map(warm, range(4 * count)))
            mappers[name] = runner.map_brief
        work = f"A search over ARD kernels, {rows} × {features}"
        ours = {
            f"distmarker, {name}": lambda m=m: search(train, test, paper, m) for name, m in mappers.items()
        }
        results += race(work, ours, 1 if quick else 3)
        for threads in {1} if quick else sorted({1, cores()}):
            plain = partial(search, train, test, paper, partial(serial, threads), PlainLikelihood())
            results += race(work, {f"Plain GPyTorch loop, {threads} thread(s)": plain}, 1)
        name, first = next(iter(mappers.items()))
        results += race(
            work, {f"The default search instead, {name}": lambda: search(train, test, default, first)}, 1
        )
        fits = {name: lambda m=m: whole_fit(train, default, m) for name, m in mappers.items()}
        fits[f"{name}, 60% censored"] = lambda: whole_fit(train, default, first, censored=True)
        results += race(f"A default fit with its five folds and baselines, {rows} × {features}", fits, 1)
    return results


if __name__ == "__main__":
    main(run)
