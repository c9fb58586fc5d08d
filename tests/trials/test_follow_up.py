"""Visits that are irregular or missed, subjects who leave, and times to an event."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from benchmarks.trial_cohorts import advice_on
from benchmarks.trial_follow_up import VISITS, leaving
from distmarker.errors import UserError
from distmarker.settings.trials import SampleSize
from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.models.kaplan_meier import Survival, steps_of
from distmarker.trials.models.unstructured import fit_repeated, with_intercept
from distmarker.workflows.sample_size import sample_size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
Y = {"outcome": ["y"], "marker": ["x"], "keep": ["x=high"]}
UP = Y | {"worse": ["y=up"]}


def everyone(*cohort, **settings):
    return advice_on(*cohort, resamples=200, keep=["x=high"], **settings)[0].everyone


@pytest.mark.parametrize("design", ["change", "ancova", "slope"])
@pytest.mark.parametrize("irregular", [False, True])
def test_leaving_on_worsening_biases_nothing(design, irregular):
    random = np.random.default_rng(0)
    full, left, markers = leaving(random, 3000)
    months = VISITS + irregular * random.uniform(-2, 2, full.shape) * (VISITS > 0)
    left[:600] = np.where((random.random((600, 5)) < 0.3 * irregular) & (VISITS > 0), np.nan, full[:600])
    expected = everyone(full, VISITS, markers, design=design).sizes["n_per_arm"]
    assert everyone(left, months, markers, design=design).sizes["n_per_arm"] == pytest.approx(
        expected, rel=0.06
    )
    completers = np.nanmean(left[:, -1] - left[:, 0])
    assert completers < 0.8 * np.mean(full[:, -1] - full[:, 0])


def test_reml_is_sequential_regression_when_nobody_comes_back():
    _, values, _ = leaving(np.random.default_rng(1), 400)
    first, second = values[:, 1] - values[:, 0], values[:, 2] - values[:, 0]
    fit = fit_repeated(np.ones((400, 1)), np.column_stack([first, second]))
    later = sm.OLS(second, sm.add_constant(first), missing="drop").fit()
    assert fit.coefficients[-1, 0] == pytest.approx(later.params @ [1, np.nanmean(first)], rel=1e-4)


@given(st.integers(0, 10**6), st.integers(4, 60), st.integers(1, 6), st.sampled_from([0, 1e-9, 1]))
def test_reml_survives_few_subjects_and_no_noise(seed, subjects, visits, noise):
    random = np.random.default_rng(seed)
    values = np.outer(random.integers(0, 3, subjects), np.arange(1, visits + 1.0))
    values += noise * random.normal(size=values.shape)
    values[random.random(values.shape) < 0.2] = np.nan
    fit = fit_repeated(with_intercept(random.integers(0, 2, (subjects, 1))), values)
    if np.sum(~np.isnan(values[:, -1])) > 2:
        assert fit.visits[-1] == visits - 1 and np.linalg.eigvalsh(fit.covariance)[0] > 0
        assert np.isfinite(fit.coefficient_influence).all() and np.isfinite(fit.variance_influence).all()


@pytest.mark.parametrize(
    ("months", "horizon", "window"),
    [([0, 24], 24, 6), ([0, 60], 60, 6), ([0, 6, 12, 18, 24], 24, 3), ([0, 2, 4, 6], 6, 1), ([0, 6], 6, 1.5)],
)
def test_no_earlier_visit_stands_in_for_the_horizons(as_table, analysed, months, horizon, window):
    random = np.random.default_rng(2)
    values = np.outer(np.ones(400), months) + random.normal(0, 0.05, (400, len(months)))
    values[:200, -1] = np.nan
    table = as_table(values, months, x=random.normal(size=400))
    result = analysed(table, table, **UP, horizon=horizon)
    assert result.effects.outcomes[0]["window"] == window
    assert result.sizes.enrichment.mean_change[0] == pytest.approx(horizon, rel=0.01)


def test_slopes_stop_at_the_horizon_unless_too_few_visits_lie_before_it():
    random, months = np.random.default_rng(3), np.arange(0.0, 73, 12)
    values = (months / 12) ** 2 + random.normal(0, 0.3, (300, 7)) + random.normal(size=(300, 1))
    markers = {"x": random.normal(size=300)}
    slopes = [
        everyone(values, months, markers, design="slope", horizon=h).course["mean_change"]
        for h in (12, 24, 48)
    ]
    assert slopes == pytest.approx([2, 2, 4], abs=0.05)


def test_shares_are_of_everyone_at_baseline_and_each_subgroup_has_its_own_loss(as_table, analysed):
    random = np.random.default_rng(4)
    x, age = random.normal(size=(2, 1500))
    values = np.column_stack([np.zeros(1500), 2 + x + random.normal(0, 3, 1500)]) + random.normal(
        size=(1500, 1)
    )
    lost = random.random(1500) < np.where(x > 0, 0.4, 0.1)
    values[lost, 1] = np.nan
    table = as_table(values, [0, 24], x=x, age=age, site=np.arange(1500) % 3)
    options = UP | {"where": ["site!=0", "age<=1"]}
    screened = np.arange(1500) % 3 > 0
    plain, mmrm = (analysed(table, table, **options, design=design).sizes for design in ("ancova", "mmrm"))
    for row in plain.enrichment.itertuples():
        inside = screened & (age <= 1) & (x >= row.cutoff)
        assert (row.keep, row.enrolled) == pytest.approx(
            (inside.sum() / np.sum(screened & (age <= 1)), inside.sum() / 1000)
        )
        assert row.lost == pytest.approx(lost[inside].mean())
        assert row.screened == np.ceil(row.n_total * 1000 / inside.sum() - 1e-9)
        assert row.n_own_loss == pytest.approx(row.n_per_arm / (1 - row.lost), abs=2)
    assert mmrm.enrichment.n_per_arm.tolist() == plain.enrichment.n_own_loss.tolist()
    assert "allows for no loss. Allowing for the" in plain.summary.statement[0]
    assert "That size allows for the" in mmrm.summary.statement[0]
    for given_loss in ({"dropout": 0}, {"retention": [1]}):
        none = analysed(table, table, **options, design="mmrm", **given_loss).sizes
        assert none.enrichment.n_per_arm.tolist() == plain.enrichment.n_per_arm.tolist()
        assert none.summary.reduction[0] == pytest.approx(plain.summary.reduction[0])


@pytest.mark.parametrize("horizon", [12, 30, 36, 60])
def test_the_risk_between_visits(horizon):
    random = np.random.default_rng(5)
    months = np.arange(4) * 24 + random.normal(0, 2, (6000, 4)) * [0, 1, 1, 1]
    values = np.where(
        months < random.exponential(200, (6000, 1)), random.exponential(200, (6000, 1)) < months, np.nan
    )
    found = everyone(values, months, {"x": random.normal(size=6000)}, design="conversion", horizon=horizon)
    assert found.course["mean_change"] == pytest.approx(1 - np.exp(-horizon / 200), abs=0.012)


@given(st.integers(0, 10**6), st.integers(3, 200))
def test_risk_never_falls_and_the_last_visits_decide_nothing(seed, subjects):
    random = np.random.default_rng(seed)
    months = (np.array([12, 24]) - random.uniform(0, 2, (subjects, 2))).ravel()
    who = np.repeat(np.arange(subjects), 2)
    converted = random.exponential(60, subjects)[who] < months
    events = FollowUp("y", np.zeros(subjects), who, months, 1.0 * converted, 24, 3).events
    curve = Survival(events, steps_of(events))
    risks = [curve.risk(month) for month in np.linspace(0, 30, 61)]
    assert risks[0] == 0 and (np.diff(risks) >= -1e-12).all() and risks[-1] <= 1
    assert subjects < 50 or risks[-1] == pytest.approx(converted[1::2].mean(), abs=0.08)


@pytest.fixture
def timed():
    random = np.random.default_rng(6)
    x = random.normal(size=6000)
    event, lost = random.exponential(-24 / np.log(0.7), 6000), random.exponential(-12 / np.log(0.9), 6000)
    status = np.where(event < lost, "dead", "alive")
    return pd.DataFrame(
        {"subject": [f"s{n}" for n in range(6000)], "x": x, "months": np.minimum(event, lost), "y": status}
    )


def test_a_log_rank_trial_from_a_time_and_a_flag(timed, analysed):
    options = Y | {"design": "survival", "event": ["y=dead"], "accrual": 12, "resamples": 200}
    result = analysed(timed, timed, **options)
    row, curve = result.sizes.enrichment.iloc[0], sm.SurvfuncRight(timed.months, timed.y == "dead")
    assert row.mean_change == pytest.approx(1 - curve.surv_prob[curve.surv_times <= 24][-1])
    assert (row.events, row.lost) == pytest.approx((379.3517, 0.19), abs=0.015)
    assert row.n_total == pytest.approx(1332.797, rel=0.04)
    given_loss = analysed(timed, timed, **options | {"accrual": 0, "dropout": 0}).sizes.enrichment.iloc[0]
    assert (
        given_loss.n_per_arm
        == sample_size(SampleSize(design="survival", rate=row.mean_change, horizon=24))["n_per_arm"]
    )


def test_dates_are_no_times_to_an_event(timed, analysed):
    dated = timed[:100].assign(months="2020-01-31")
    with pytest.raises(UserError, match="not a date"):
        analysed(dated, dated, **Y, design="survival", event=["y=dead"])


def test_a_predicted_score_has_its_end_learned_and_a_wider_interval_out_of_fold(study, analysed):
    scores, visits = study
    predicted = scores.assign(score=5 - 5 * scores.score, in_training=False)
    plain, crossed = (
        analysed(own, visits).sizes.summary.iloc[0] for own in (predicted, predicted.assign(out_of_fold=True))
    )
    assert (plain.direction, plain.direction_from, crossed.direction) == ("high", "learned", "high")
    assert 1 < crossed.reduction_low < plain.reduction_low


def test_a_direction_against_the_scale_is_noted(study, analysed):
    assert "slows improvement" in analysed(*study, worse=["mmse=up"]).effects.notes[0]


def test_scores_made_out_of_fold_are_kept(study, analysed):
    scores, visits = study
    flagged = scores.assign(in_training=scores.index < 90, out_of_fold=scores.index >= 30)
    results = (analysed(own, visits, keep=["score=low"]) for own in (flagged, scores[30:]))
    assert_frame_equal(*(result.sizes.enrichment for result in results))
