"""Quick versions of the simulations in benchmarks/trial_accuracy.py, with margins for their fewer runs."""

import numpy as np
import pytest

from benchmarks import trial_accuracy as accuracy
from benchmarks.trial_power import simulated_power
from distmarker.settings.trials import SampleSize
from distmarker.workflows.sample_size import sample_size


@pytest.mark.parametrize("name", accuracy.TRIALS)
def test_simulated_trials_have_the_nominal_power(name):
    settings = SampleSize(**accuracy.TRIALS[name])
    found, trials = sample_size(settings), 150 if settings.design == "slope" else 3000
    power = simulated_power(settings, found["n_per_arm"], found["n_treated"], trials)
    assert power == pytest.approx(settings.power, abs=0.01 + 3 * 0.4 / trials**0.5)


@pytest.mark.parametrize("keep", ["low", None])
def test_noise_earns_no_gain(keep):
    estimate, low, _ = accuracy.noise(300, keep, 400)
    assert 0.7 <= np.nanmedian(estimate) <= 1.05
    assert np.nanmin(estimate) >= 0
    assert np.mean(low > 1) <= 0.05


def test_a_real_gain_is_found():
    estimate, low, high, truth = accuracy.gain(150, 10, "low", 400)
    assert 0.85 <= np.median(estimate) / 10 <= 1.15
    assert np.mean(low > 1) >= 0.95
    assert np.mean((low <= truth) & (high >= truth)) >= 0.93


def test_intervals_cover_the_truth():
    rows, headline = accuracy.coverage(
        lambda random: accuracy.linear_study(random, 500, 0.5, 0.4),
        lambda cutoff: accuracy.true_effect(0.5, 0.4, min(cutoff, 8)),
        300,
        500,
    )
    assert 0.92 <= rows.mean() <= 0.98
    assert headline >= 0.93
