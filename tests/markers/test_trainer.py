import numpy as np
import pytest
import torch

from benchmarks import autograd_sda
from distmarker.rda import network, trainer
from distmarker.rda.draws import draw
from distmarker.settings.rda import RdaSettings

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
    ),
]


def problem(subjects, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3, subjects, 21, generator=generator, dtype=dtype)
    return x, (x[:, :, 0].sum(0) > 0.5).to(dtype)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("subjects", "settings", "dtype", "tolerance"),
    [
        # One step of each stage: the weights differ from their start by the gradients alone.
        (20, {"pretraining_epochs": 1, "tuning_epochs": 1}, torch.float64, 1e-13),
        (20, {"pretraining_epochs": 0, "tuning_epochs": 1}, torch.float64, 1e-13),
        (70, {}, torch.float64, 1e-11),
        (70, {}, torch.float32, 1e-4),
        (50, {"layers": (6, 5, 1), "learners_per_block": 3, "batch": 16}, torch.float64, 1e-11),
        (50, {"layers": (6,), "learners_per_block": 1}, torch.float64, 1e-11),
    ],
)
def test_matches_one_autograd_model_at_a_time(device, subjects, settings, dtype, tolerance):
    x, y = problem(subjects, dtype)
    settings = RdaSettings(**settings)
    draws = draw(settings, 1, range(3 * settings.learners_per_block), 21)
    ours = trainer.fit(x.to(device), y.to(device), draws)
    for learner in range(len(draws.keep)):
        theirs = autograd_sda.fit(x, y, draws, learner, autograd_sda.steps(autograd_sda.with_autograd))
        for value, expected in zip(ours.values(), theirs, strict=True):
            torch.testing.assert_close(value[learner].cpu(), expected, atol=tolerance, rtol=0)
    assert all(value.abs().max() > 0 for value in ours.values())


def test_a_learner_does_not_depend_on_its_group(monkeypatch):
    x, y = problem(40)
    together = trainer.fit(x, y, draw(RdaSettings(), 3, range(6), 21))
    monkeypatch.setattr(trainer, "_CACHED_WEIGHTS", 1)
    apart = trainer.fit(x[1:], y, draw(RdaSettings(), 3, range(2, 6), 21))
    for name, value in apart.items():
        torch.testing.assert_close(value, together[name][2:], atol=1e-12, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_numpy_scores_as_torch_does(device):
    x, y = (tensor.numpy() for tensor in problem(200, torch.float32))
    parameters, h = trainer.train(x, np.arange(150), y[:150], draw(RdaSettings(), 0, range(6), 21), device)
    np.testing.assert_allclose(network.outputs(parameters, x), h, atol=1e-5)
    assert np.corrcoef(h.mean(0)[150:], y[150:])[0, 1] > 0.5


def test_rates_are_sampled_within_their_ranges():
    settings = RdaSettings()
    draws = draw(settings, 0, range(500), 10)
    ranges = settings.keep_rate, settings.pretraining_rate, settings.tuning_rate
    for values, (low, high) in zip((draws.keep, draws.pretraining, draws.tuning), ranges, strict=True):
        assert low <= values.min() < low * 1.05 and high / 1.05 < values.max() <= high
