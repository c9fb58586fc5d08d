"""The assessment, the rates of change, the scale of time and the weights, against independent references."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from distmarker import KernelSearchRegressor
from distmarker.onset.assessment.cox import Cox
from distmarker.onset.assessment.survival import FollowUp, still_free
from distmarker.onset.data import Data
from distmarker.onset.history import rates
from distmarker.onset.likelihoods.time_scale import TimeScale
from distmarker.onset.sample import Sample
from distmarker.onset.skew import Unskew
from distmarker.onset.time_powers import learn_time_scale
from distmarker.onset.weights import weigh


def survival(rows, seed=0, digits=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    rate = np.exp(x @ [0.8, -0.4, 0])
    onset, last_seen = (rng.exponential(scale).round(digits) + 0.1 for scale in (1 / rate, np.full(rows, 2)))
    return x, FollowUp(np.minimum(onset, last_seen), onset <= last_seen, np.arange(rows)), rate, onset


def test_kaplan_meier_and_cox_match_statsmodels():
    x, seen, _, _ = survival(200)
    curve, expected = SurvfuncRight(seen.times, seen.event), PHReg(seen.times, x, seen.event).fit()
    np.testing.assert_allclose(
        still_free(seen.times, seen.event, curve.surv_times), curve.surv_prob, atol=1e-12
    )
    model = Cox(x, seen.times, seen.event)
    slopes, _ = model.fit(1e-8)
    np.testing.assert_allclose(slopes, expected.params, atol=1e-5)
    steps, hazard_before, _ = expected.baseline_cumulative_hazard[0]
    risks = 1 - np.exp(-hazard_before[8] * np.exp(x @ expected.params))
    np.testing.assert_allclose(model.risks(slopes, x, [steps[7]])[0], risks, atol=1e-5)


def test_the_c_index_counts_pairs():
    _, seen, rate, _ = survival(60)
    t, event, risk = seen.times, seen.event, rate.round()
    pairs = [(i, j) for i, j in permutations(range(60), 2) if event[i] and (t[i], 0) < (t[j], not event[j])]
    expected = np.mean([(risk[i] > risk[j]) + (risk[i] == risk[j]) / 2 for i, j in pairs])
    assert seen.c_index(risk).value == pytest.approx(expected)


def test_the_brier_score_is_that_without_censoring_and_intervals_have_their_width():
    found = []
    for seed in range(150):
        _, seen, rate, onset = survival(200, seed)
        risk = 1 - np.exp(-rate)
        brier, c = seen.brier(risk, 1.05), seen.c_index(risk)
        uncensored = np.mean(((onset <= 1.05) - risk) ** 2)
        found.append([brier.value, c.value, *map(np.linalg.norm, (brier.influence, c.influence)), uncensored])
    means, spreads = np.mean(found, 0), np.std(found, 0)
    assert means[0] == pytest.approx(means[4], abs=0.003)
    np.testing.assert_allclose(means[2:4], spreads[:2], rtol=0.2)


@given(st.integers(0, 1000))
def test_a_rate_is_the_least_squares_slope_of_the_visits_so_far(seed):
    rng = np.random.default_rng(seed)
    who, times, x = rng.choice(list("abcd"), 25), 600.0 + rng.integers(0, 9, 25), rng.normal(1e6, 9, (25, 2))
    times[0], x[rng.random(x.shape) < 0.2] = np.nan, np.nan
    for (row, feature), found in np.ndenumerate(rates(x, who, times, 2)):
        so_far = (who == who[row]) & (times <= times[row]) & ~np.isnan(x[:, feature])
        enough = so_far.any() and np.ptp(times[so_far]) >= 2
        expected = np.polyfit(times[so_far], x[so_far, feature], 1)[0] if enough else np.nan
        assert found == pytest.approx(expected, abs=1e-5, nan_ok=True)


@given(st.floats(-1, 2), st.floats(-1, 2))
def test_the_scale_of_time_has_its_inverse_and_its_slope(early, late):
    scale, times = TimeScale(7.0, early, late), np.geomspace(0.01, 300, 40)
    np.testing.assert_allclose(scale.times(scale.transform(times)), times, rtol=1e-5)
    slopes = (scale.transform(times * (1 + 1e-6)) - scale.transform(times)) / (times * 1e-6)
    np.testing.assert_allclose(np.exp(scale.log_slope(times)), slopes, rtol=1e-4)
    assert scale.times(np.array(-1e9)) > 0


@pytest.mark.parametrize(("power", "to_time"), [(0, np.exp), (1, lambda z: 4 + z)])
def test_the_power_of_time_is_learned(power, to_time):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    onset, last_seen = to_time(0.7 * x[:, 0] + 0.7 * rng.normal(size=400)), to_time(rng.normal(0.5, 1, 400))
    data = Data(x, x[:, :0], np.minimum(onset, last_seen), np.arange(400), ("a", "b"), onset <= last_seen)
    found = learn_time_scale(data)
    assert (found["early"] + found["late"]) / 2 == pytest.approx(power, abs=0.3)


def test_skew_is_evened_out_and_codes_are_left():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=500), rng.random(500) < 0.1])
    x = (x - x.mean(0)) / x.std(0)
    unskew = Unskew.learn(x)
    even = unskew.apply(x)
    assert abs(np.mean(even[:, 0] ** 3)) < 0.7 < 3 < np.mean(x[:, 0] ** 3)
    np.testing.assert_allclose(np.column_stack([unskew.undo(even[:, 0], 0), even[:, 1]]), x, atol=1e-9)


def test_weights_are_inverse_to_the_variances_of_independent_errors():
    errors = np.random.default_rng(0).normal(size=(3, 20_000)) * [[1], [2], [30]]
    rows = Sample(errors.T, errors[0], np.arange(20_000))
    np.testing.assert_allclose(
        weigh(rows, errors, np.ones_like(errors), np.zeros(3), 3), [0.8, 0.2, 0], atol=0.02
    )


def test_intervals_stay_inside_a_bounded_scale():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2200, 2))
    y = np.clip(np.round(27 + 3 * x[:, 0] + 2 * rng.normal(size=2200)), 0, 30)
    low, high = KernelSearchRegressor("SE").fit(x[:200], y[:200]).predict_interval(np.vstack([x, 9 * x]))
    assert low.min() >= 0 and high.max() == 30
    assert 0.92 <= np.mean((low[:2200] <= y) & (y <= high[:2200])) <= 0.99
    free = KernelSearchRegressor("SE", options={"bounds": "none"}).fit(x[:200], y[:200])
    assert free.predict_interval(x)[1].max() > 30
