"""Regression to the mean earns nothing, however it comes; a real gain in good starters survives."""

import numpy as np
import pytest

from benchmarks.trial_cohorts import advice_on
from benchmarks.trial_follow_up import VISITS, lucky_starts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PLANS = [
    ([0, 24], "change"),
    ([0, 24], "ancova"),
    ([0, 24, 48], "change"),
    (VISITS, "mmrm"),
    (VISITS, "slope"),
]


def credited(course):
    return course["mean_change"] - course.get("regression", 0)


@pytest.mark.parametrize(("months", "design"), PLANS)
def test_a_marker_that_shares_the_outcomes_error_gains_nothing(months, design):
    values, months, markers = lucky_starts(np.random.default_rng(0), months, subjects=2000)
    keep = [f"{name}=low" for name in markers]
    for advice in advice_on(values, months, markers, design=design, keep=keep, resamples=300)[:3]:
        tenth, everyone = advice.courses[-1], advice.courses[0]
        assert tenth["mean_change"] > 1.3 * everyone["mean_change"]
        assert credited(tenth) - everyone["mean_change"] < 0.2 * (
            tenth["mean_change"] - everyone["mean_change"]
        )
        assert not advice.demonstrated


@pytest.mark.parametrize(("months", "design"), PLANS[2:])
def test_later_visits_bear_out_a_real_gain(months, design):
    values, months, markers = lucky_starts(np.random.default_rng(1), months, faster=1, subjects=2000)
    advice = advice_on(values, months, {"level": markers["level"]}, design=design, resamples=300)[0]
    assert advice.demonstrated and advice.head["direction"] == "low"
    assert advice.advised.course["regression"] < 0.15 * advice.advised.course["mean_change"]


@pytest.mark.parametrize("search", [{"pairs": True}, {"combine": ["c=own,level"]}])
def test_luck_that_hides_behind_a_second_marker_gains_nothing(search):
    values, months, markers = lucky_starts(np.random.default_rng(2), [0, 24], subjects=2000)
    lucky = (markers["level"] > 0.5) & (markers["own"] < 0.5)
    assert values[lucky, 0].mean() > -1 and np.diff(values[lucky]).mean() > 3.5
    both = {name: markers[name] for name in ("own", "level")}
    keep = {"keep": ["own=low", "level=high"]} if "pairs" in search else {}
    assert not advice_on(values, months, both, resamples=300, **search, **keep)[-1].demonstrated


@pytest.mark.parametrize("months", [[0, 24], VISITS])
@pytest.mark.parametrize("where", ["y<=-2", "half<=-1", "y=-3"])
def test_an_entry_criterion_is_not_sized_on_its_regression(as_table, analysed, months, where):
    values, months, markers = lucky_starts(np.random.default_rng(3), months, subjects=3000)
    table = as_table(values.round(), months, half=markers["half"], level=markers["level"])
    result = analysed(table, table, outcome=["y"], worse=["y=up"], marker=["level"], where=[where])
    row, summary = result.sizes.enrichment.iloc[0], result.sizes.summary.iloc[0]
    assert row.mean_change > 2.9 and row.mean_change - row.regression < 2.3
    assert where == "half<=-1" or row.mean_change - row.regression > 1.2
    assert "regression to the mean" in summary.statement and not summary.demonstrated
    assert (row.enrolled == 1) == (where == "y=-3")


def test_a_diagnosis_is_no_head_start(as_table, analysed):
    values, months, markers = lucky_starts(np.random.default_rng(4), [0, 24])
    table = as_table(
        values, months, x=markers["half"], group=np.where(markers["level"] < 0, "mild", "severe")
    )
    result = analysed(table, table, outcome=["y"], worse=["y=up"], marker=["x"], where=["group=mild"])
    assert (result.sizes.enrichment.regression[0], result.sizes.enrichment.enrolled[0]) == (0, 1)


def test_luck_that_hides_behind_a_second_criterion_is_not_counted(as_table, analysed):
    values, months, markers = lucky_starts(np.random.default_rng(5), [0, 24], subjects=4000)
    table = as_table(values, months, half=markers["half"], level=markers["level"], x=np.arange(4000) % 7)
    options = {"outcome": ["y"], "worse": ["y=up"], "marker": ["x"], "where": ["half<=0", "level>=0.3"]}
    row = analysed(table, table, **options).sizes.enrichment.iloc[0]
    assert row.mean_change > 3 and row.mean_change - row.regression == pytest.approx(2, abs=0.4)
