"""Effects and their resamples against plain loops, SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.trial_cohorts import advice_on, effects_of, two_visits
from benchmarks.trial_follow_up import VISITS, leaving
from distmarker.trials.bootstrap import bca, draw_counts, resample
from distmarker.trials.follow_up.visits import FollowUp
from distmarker.trials.measures.change import Change, PaperChange
from distmarker.trials.measures.risk import Risk
from distmarker.trials.measures.slope import Slope
from distmarker.trials.models.edland import slope_variance
from distmarker.trials.models.mixed import Lines, fit_mixed
from distmarker.trials.rules.candidates import Candidates, meeting

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def effect(values, axis=-1):
    return values.mean(axis) / values.std(axis, ddof=1)


def seen_once(values, start=0.0, months=24.0, timed=False):
    values, start, months = np.broadcast_arrays(1.0 * values, start, months)
    return FollowUp("y", start, np.arange(len(values)), months, start + values, 24, 0, timed)


def followed(who, years, values, horizon=36):
    later = years > 0
    order = np.lexsort([years[later], who[later]])
    visits = (own[later][order] for own in (who, 12 * years, values))
    return FollowUp("y", values[~later], *visits, horizon, 0)


def members(marker, keep):
    return np.array(
        [meeting(rule, {"x": marker}, len(marker)) for rule in Candidates.cutoffs("x", marker, keep).rules]
    )


@np.errstate(divide="ignore", invalid="ignore")
def everyone(measure):
    terms, columns = measure.terms(np.ones((1, len(measure.decline)), bool))
    return terms, {name: column[0] for name, column in columns.items()}


def visits(random, subjects):
    who = np.repeat(np.arange(subjects), random.integers(1, 7, subjects))
    years = np.where(np.diff(who, prepend=-1), 0, random.uniform(0, 3, len(who)))
    lines = random.multivariate_normal([25, 1.5], [[4, 0.6], [0.6, 1]], subjects)
    return who, years, lines[who, 0] + lines[who, 1] * years + random.normal(size=len(who))


def test_resamples_equal_a_plain_loop_across_blocks():
    random = np.random.default_rng(0)
    marker, decline = random.normal(size=700), random.gamma(2, size=700) + 1e6
    measure, groups, counts = Change(seen_once(decline)), members(marker, None), draw_counts(700, 600, 0)
    draws = resample(measure, measure.terms(groups)[0], counts)
    assert (counts.sum(1) == 700).all()
    for number in (0, 599):
        weights = counts[number]
        in_bag = [effect(np.repeat(decline, weights * inside)) for inside in groups]
        out_of_bag = [effect(decline[inside & (weights == 0)]) for inside in groups]
        np.testing.assert_allclose(draws.in_bag[number], in_bag, rtol=1e-8)
        np.testing.assert_allclose(draws.out_of_bag[number], out_of_bag, rtol=1e-8)


def test_bca_matches_scipy():
    decline = np.random.default_rng(1).gamma(1, size=60) - 0.3
    measure = Change(seen_once(decline))
    ours = bca(resample(measure, everyone(measure)[0], draw_counts(60, 40_000, 0)))
    theirs = stats.bootstrap([decline], effect, n_resamples=40_000, random_state=0).confidence_interval
    np.testing.assert_allclose(ours[:, 0], theirs, atol=0.01)


def test_adjusted_sd_matches_least_squares_and_survives_a_repeated_covariate():
    start, marker, rest = np.random.default_rng(2).normal(size=(3, 80))
    decline = 1 + start - marker + rest
    both = sm.OLS(decline, sm.add_constant(np.column_stack([start, marker]))).fit().scale ** 0.5
    one = sm.OLS(decline, sm.add_constant(start)).fit().scale ** 0.5
    columns = everyone(Change(seen_once(decline), [start, marker]))[1]
    assert (columns["sd_adjusted"], columns["sd_without_marker"]) == pytest.approx((both, one))
    with np.errstate(divide="ignore"):
        assert everyone(Change(seen_once(decline), [start, -3 * start]))[1]["sd_adjusted"] == pytest.approx(
            one
        )


def test_the_papers_variance():
    start, end = np.random.default_rng(3).normal([[20], [23]], [[2], [4]], (2, 50))
    columns = everyone(PaperChange(seen_once(end - start, start)))[1]
    assert columns["mean"] == pytest.approx((end - start).mean())
    assert columns["sd"] ** 2 == pytest.approx((start.var(ddof=1) + end.var(ddof=1)) / 2)


def test_conversion_is_kaplan_meier_with_greenwoods_variance():
    random = np.random.default_rng(4)
    months = random.choice([6.0, 12, 18, 24], 300)
    converted = random.random(300) < 0.3
    terms, columns = everyone(Risk(seen_once(converted, months=months, timed=True)))
    reference = sm.SurvfuncRight(months, converted)
    assert columns["mean"] == pytest.approx(1 - reference.surv_prob[-1])
    assert terms[:, 0, 1].mean() == pytest.approx(columns["mean"])
    assert terms[:, 0, 1].std() / 300**0.5 == pytest.approx(reference.surv_prob_se[-1])


def test_conversion_without_loss_is_the_plain_proportion():
    converted = np.arange(40) < 10
    terms = everyone(Risk(seen_once(converted, months=np.where(converted, np.arange(40) + 1, 24.0))))[0]
    np.testing.assert_allclose(terms[:, 0, 1], converted, atol=1e-12)


def test_a_rate_of_one_is_not_certain():
    marker = np.arange(100.0)
    cohort = two_visits(1.0 * (marker < 40))
    last = advice_on(*cohort, {"x": marker}, design="conversion", keep=["x=low"], resamples=200)[0].courses[
        -1
    ]
    assert last["effect_low"] ** 2 == pytest.approx(stats.binomtest(10, 10).proportion_ci().low)


def test_mixed_model_matches_statsmodels():
    who, years, values = visits(np.random.default_rng(5), 150)
    frame = pd.DataFrame({"who": who, "years": years, "y": values})
    theirs = smf.mixedlm("y ~ years", frame, groups="who", re_formula="~years").fit(gtol=1e-8)
    ours = fit_mixed(Lines.of(who, years, values))
    assert ours.slope == pytest.approx(theirs.params["years"], rel=1e-5)
    expected = [*theirs.cov_re.to_numpy()[np.tril_indices(2)], theirs.scale]
    np.testing.assert_allclose(ours.components, expected, rtol=1e-3)


def test_slope_resamples_follow_full_refits():
    data, planned = visits(np.random.default_rng(6), 300), [0, 0.5, 1, 1.5]
    measure, counts, lines = Slope(followed(*data), planned), draw_counts(300, 40, 0), Lines.of(*data)
    quick = resample(measure, everyone(measure)[0], counts).in_bag[:, 0]
    refits = [fit_mixed(lines.take(np.repeat(np.arange(300), row))) for row in counts]
    full = np.array([fit.slope / slope_variance(fit.components, planned) ** 0.5 for fit in refits])
    assert np.std(quick - full) < 0.2 * full.std()


@pytest.mark.parametrize("design", ["change", "mmrm"])
def test_resamples_of_those_who_leave_follow_full_refits(design):
    _, values, _ = leaving(np.random.default_rng(8), 500)
    who, visit = np.nonzero(~np.isnan(values))
    follow_up = followed(who, VISITS[visit] / 12, values[who, visit], 24)
    measure, counts = Change(follow_up, [follow_up.start] * (design == "mmrm")), draw_counts(500, 25, 0)
    quick = resample(measure, everyone(measure)[0], counts).in_bag[:, 0]
    alike = {"x": np.sign(np.arange(500.0))}
    drawn = (values[np.repeat(np.arange(500), row)] for row in counts)
    full = [
        effects_of(own, VISITS, alike, design=design, resamples=200)[0].curves[0]["effect"] for own in drawn
    ]
    assert np.std(quick - full) < 0.15 * np.std(full)


@given(st.lists(st.integers(0, 6), min_size=5, max_size=60), st.sampled_from(["low", "high"]))
def test_ties_stay_together_and_no_subgroup_repeats(values, keep):
    marker = np.array(values, float)
    groups = members(marker, keep)
    assert (np.diff(groups.sum(1)) < 0).all()
    for inside, (bound,) in zip(groups[1:], Candidates.cutoffs("x", marker, keep).rules[1:], strict=True):
        assert bound.limit in marker
        assert (inside == (marker <= bound.limit if keep == "low" else marker >= bound.limit)).all()


@given(st.integers(0, 10**6), st.integers(5, 120), st.floats(-1, 1), st.sampled_from(["low", "middle", None]))
def test_intervals_hold_their_estimates_even_on_coarse_outcomes(seed, subjects, mean, keep):
    random = np.random.default_rng(seed)
    marker = random.normal(size=subjects).round(1)
    decline = np.rint(random.normal(mean - 0.3 * marker, 0.4))
    decline[:2] = 0, 1
    advice = advice_on(*two_visits(decline), {"x": marker}, keep=[f"x={keep}"] * bool(keep), resamples=200)[0]
    best = advice.best
    assert 0 <= best.reduction_low <= best.reduction <= best.reduction_high or np.isnan(best.reduction)
    assert best.reduction_low < best.reduction or not 0 < best.reduction < np.inf
    assert best.course["subjects"] >= min(30, subjects)
    for row in advice.courses:
        assert row["effect_low"] <= row["effect"] <= row["effect_high"] or np.isnan(row["effect"])


def test_units_and_the_markers_sign_change_nothing():
    marker, rest = np.random.default_rng(7).normal(size=(2, 300))
    decline, markers = 0.5 - 0.5 * marker + rest, {"one": marker, "other": 5 - 1000 * marker}
    effects = effects_of(*two_visits(decline), markers, resamples=500)[0]
    tiny = effects_of(*two_visits(decline * 1e-9), markers, resamples=500)[0]
    assert [head["direction"] for head in effects.headlines] == ["low", "high"]
    for name in ("ratio", "ratio_low", "ratio_high"):
        assert effects.headlines[0]["options"][0][name] == pytest.approx(
            tiny.headlines[1]["options"][0][name]
        )
    assert len(effects.ratios) == 9
    for row in effects.ratios:
        assert (row["ratio_low"], row["ratio_high"]) == pytest.approx((1, 1))
