import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import autograd_sda
from distmarker.markers.rda.autoencoders import cpu_ops, network, trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.markers.rda.autoencoders.draws import draw
from distmarker.settings.rda import RdaSettings

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
    ),
]


def problem(subjects, voxels=21):
    x = np.random.default_rng(0).standard_normal((3, subjects, voxels), np.float32)
    return x, (x[:, :, 0].sum(0) > 0.5).astype(float)


def fit(x, y, draws):
    return trainer.fit(x, Batches.of([np.arange(len(y))], [y], draws.batch), draws)


@pytest.mark.parametrize("ops", ["compiled", *DEVICES])
@pytest.mark.parametrize(
    ("subjects", "voxels", "settings", "dtype", "tolerance"),
    [
        # One step of each stage: the weights differ from their start by the gradients alone.
        (20, 21, {"pretraining_epochs": 1, "tuning_epochs": 1}, torch.float64, 1e-13),
        (20, 21, {"pretraining_epochs": 0, "tuning_epochs": 1}, torch.float64, 1e-13),
        (70, 21, {}, torch.float64, 1e-11),
        (70, 21, {}, torch.float32, 1e-4),
        (65, 131, {}, torch.float64, 1e-11),
        (
            9,
            1,
            {"batch": 1, "layers": (1, 1), "learners_per_block": 1, "tuning_epochs": 2},
            torch.float64,
            1e-11,
        ),
        (50, 21, {"layers": (6, 5, 1), "learners_per_block": 3, "batch": 16}, torch.float64, 1e-11),
        (50, 21, {"layers": (6,), "learners_per_block": 1}, torch.float64, 1e-11),
    ],
)
def test_matches_one_autograd_model_at_a_time(ops, subjects, voxels, settings, dtype, tolerance):
    """The GPU's operations also run on a CPU, where float64 checks the loops that both share."""
    x, y = problem(subjects, voxels)
    settings, exact = RdaSettings(**settings), torch.tensor(x, dtype=torch.float64)
    draws = draw(settings, 1, range(3 * settings.learners_per_block), voxels)
    ours = fit(x if ops == "compiled" else exact.to(ops, dtype), y, draws)
    steps = autograd_sda.steps(autograd_sda.with_autograd)
    tolerance = 3e-6 if ops == "compiled" else tolerance  # Compiled code is always float32.
    for learner in range(len(draws.keep)):
        theirs = autograd_sda.fit(exact, torch.tensor(y), draws, learner, steps)
        for value, expected in zip(ours.values(), theirs, strict=True):
            np.testing.assert_allclose(value[learner].tolist(), expected, atol=tolerance, rtol=0)
    assert all(abs(value).max() > 0 for value in ours.values())


def test_a_learner_does_not_depend_on_its_group():
    x, y = problem(40)
    together = fit(x, y, draw(RdaSettings(), 3, range(6), 21))
    for name, value in fit(x[1:], y, draw(RdaSettings(), 3, range(2, 6), 21)).items():
        np.testing.assert_array_equal(value, together[name][2:])


@pytest.mark.parametrize("device", ["cpu:0", *DEVICES])  # "cpu:0" takes the GPU's path.
def test_every_device_trains_and_scores_alike(device):
    x, y = problem(200)
    job = Batches.of([np.arange(149, -1, -1)], [y[149::-1]], 32), draw(RdaSettings(), 0, range(6), 21)
    trainer.put(stack := trainer.empty_stack(x.shape, device), slice(None), x)
    parameters, h = trainer.train(stack, *job)
    parameters, h = {name: trainer.to_host(value) for name, value in parameters.items()}, trainer.to_host(h)
    np.testing.assert_allclose(network.outputs(parameters, x), h, atol=1e-5)
    np.testing.assert_allclose(trainer.train(x, *job)[1], h, atol=1e-4)
    assert np.corrcoef(h.mean(0)[150:], y[150:])[0, 1] > 0.5


def test_the_gpu_path_never_waits_and_launches_as_much_for_any_number_of_learners():
    class Counting(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, function, _, arguments=(), options=None):
            self.calls += 1
            return function(*arguments, **options or {})

    counts, settings = [], RdaSettings(pretraining_epochs=1, tuning_epochs=1)
    for blocks in (2, 5000):
        x = torch.empty(blocks, 64, 200, device="meta")  # It has no values, so reading one back fails.
        with Counting() as counting:
            fit(x, np.arange(64) % 2.0, draw(settings, 0, range(2 * blocks), 200))
        counts.append(counting.calls)
    assert counts[0] == counts[1] > 0


def test_the_compiled_tanh_is_as_good_as_float32_and_keeps_nan():
    x = np.r_[np.linspace(-12, 12, 100_001), np.geomspace(1e-30, 1e30, 999), np.inf, -np.inf, np.nan]
    h = x.astype(np.float32)[None]
    expected = np.tanh(h.astype(float))
    numba.njit(lambda h, p: cpu_ops.activate(h, p))(h, np.zeros_like(h))
    np.testing.assert_allclose(h, expected, rtol=4e-7)


def test_training_on_threads_changes_no_weight_and_leaves_the_users_blas_as_it_was():
    x, y = problem(200)

    def first_layer(seed):
        return fit(x, y, draw(RdaSettings(), seed, range(6), 21))["w0"]

    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        np.testing.assert_array_equal(list(pool.map(first_layer, range(9))), list(map(first_layer, range(9))))
        assert threadpool_info() == before


def test_a_cpu_trains_without_torch_and_with_nowhere_to_keep_compiled_code():
    script = """
import sys, numpy as np
from numba.core.caching import CacheImpl
from distmarker.markers.rda.autoencoders import draws
from distmarker.markers.rda.autoencoders import trainer
from distmarker.markers.rda.autoencoders.batches import Batches
from distmarker.settings.rda import RdaSettings

CacheImpl._locator_classes = []
x, rows = np.random.default_rng(0).standard_normal((1, 8, 3), "f4"), np.arange(8)
h = trainer.train(x, Batches.of([rows], [rows % 2], 32), draws.draw(RdaSettings(), 0, range(2), 3))[1]
print(np.isfinite(h).all(), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]


def test_rates_are_sampled_within_their_ranges():
    settings = RdaSettings()
    draws = draw(settings, 0, range(500), 10)
    ranges = settings.keep_rate, settings.pretraining_rate, settings.tuning_rate
    for values, (low, high) in zip((draws.keep, draws.pretraining, draws.tuning), ranges, strict=True):
        assert low <= values.min() < low * 1.05 and high / 1.05 < values.max() <= high
