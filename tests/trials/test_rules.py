"""Windows, pairs and learned scores; prices and adjustment; confirmation; the protocol's paragraph."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import trial_rules as studies
from benchmarks.trial_cohorts import advice_on, two_visits
from distmarker.errors import UserError
from distmarker.settings.trials import Enrich, Sizing
from distmarker.trials.protocol import protocols
from distmarker.trials.rules.rule import Rule
from distmarker.workflows.enrich import enrich, read_effects, size_tables
from distmarker.workflows.rules import read_rules

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
USUAL = {
    "outcome": ["y"],
    "worse": ["y=up"],
    "time": "months",
    "time_unit": "months",
    "horizon": 24,
    "resamples": 300,
}
COMBINED = [f"risk={','.join(studies.WEAK)}"]


@pytest.fixture
def table(as_table):
    def build(draw, subjects, seed=0):
        decline, markers = draw(np.random.default_rng(seed), subjects)
        return as_table(*two_visits(decline, np.random.default_rng(99).normal(size=subjects)), **markers)

    return build


def test_a_window_is_found_and_its_text_is_a_rule(table, analysed):
    visits = table(studies.middle_third, 2000)
    found = analysed(visits, visits, **USUAL, marker=["x"], keep=["x=middle"]).sizes
    summary, bounds = found.summary.iloc[0], found.summary.rule[0].split(" and ")
    assert summary.demonstrated and summary.n_low < 268 < summary.n_high
    assert [abs(float(bound[3:])) < 0.6 for bound in bounds] == [True, True]
    again = analysed(visits, visits, **USUAL, rule=bounds).sizes.summary.iloc[0]
    assert again.n_per_arm == found.enrichment.set_index("rule").n_per_arm[summary.rule] <= summary.n_per_arm
    assert again.keep == summary.keep and "fixed in advance" in again.statement
    few = analysed(visits, visits, **USUAL, rule=["x>=2.4"]).sizes.summary.iloc[0]
    assert (few.rule, few.searched, few.demonstrated) == ("x>=2.4", False, False) and few.keep < 0.015
    with pytest.raises(UserError, match=r"x>=50 keeps 0 of 2000 subjects, in whom x runs from -\d"):
        analysed(visits, visits, **USUAL, rule=["x>=50"])


def test_a_pair_beats_either_of_its_markers():
    x, z, other, rest = np.random.default_rng(1).normal(size=(4, 1500))
    decline, markers = 0.2 + 1.5 * ((x > 0) & (z < 0)) + rest, {"other": other, "x": x, "z": z}
    *singles, pair = advice_on(*two_visits(decline), markers, pairs=True, resamples=300)
    assert [bound[:2] for bound in pair.rule().bounds] == [("x", ">="), ("z", "<=")]
    assert pair.best.reduction_low > max(single.best.reduction for single in singles)


@pytest.mark.parametrize(("search", "runs"), [("Windows", 12), ("Pairs", 8), ("A learned score", 30)])
def test_twenty_noise_columns_earn_no_gain(search, runs):
    claimed, reductions = np.array(list(studies.noise(runs, search, 200))).T
    assert claimed.sum() <= 1 + runs // 20 and np.median(reductions) < 1.3


def test_a_learned_score_is_judged_out_of_fold_and_nears_the_true_weights():
    decline, markers = studies.weak_markers(np.random.default_rng(2), 600)
    advice = advice_on(*two_visits(decline), markers, combine=COMBINED, resamples=300)[0]
    rule, fresh = advice.rule(), studies.weak_markers(np.random.default_rng(3), 100_000)
    assert advice.demonstrated and Rule.from_json(rule.to_json()) == rule
    assert np.corrcoef(rule.scores["risk"].of(fresh[1]), sum(fresh[1].values()))[0, 1] > 0.95
    gain = studies.true_size(fresh, None) / studies.true_size(fresh, rule)
    assert advice.best.reduction_low < gain < advice.best.reduction_high
    wide = dict(
        zip(map("n{}".format, range(60)), np.random.default_rng(4).normal(size=(60, 100)), strict=True)
    )
    overfit = advice_on(*two_visits(decline[:100]), wide, combine=[f"c={','.join(wide)}"], resamples=200)[0]
    assert overfit.everyone.course["explained"] < 0.05 and not overfit.demonstrated


def test_adjusting_for_a_marker_removes_its_share_of_the_variance(study, analysed):
    scores, visits = study
    wide = visits.pivot(index="subject", columns="months", values="mmse")
    rho = np.corrcoef(scores.score, wide[24] - wide[0])[0, 1]
    summary = analysed(*study, marker=["score", "noise"]).sizes.summary
    assert summary.n_adjusted[0] == pytest.approx(summary.n_unenriched[0] * (1 - rho**2), rel=0.01)
    assert summary.n_both[0] <= summary.n_per_arm[0] < summary.n_adjusted[0]
    assert summary.strategy[0] in ("exclude", "both") and summary.strategy[1] == "everyone"
    fitted = analysed(*study, design="ancova", adjust_marker=True).sizes.summary.n_unenriched[0]
    assert analysed(*study, design="ancova").sizes.summary.n_adjusted[0] == fitted


def test_a_marker_that_only_explains_variance_is_for_adjusting(as_table, analysed):
    x, rest = np.random.default_rng(5).normal(size=(2, 40))
    visits = as_table(*two_visits(5 + x + 0.1 * rest, rest[::-1]), x=x)
    summary = analysed(visits, visits, **USUAL, marker=["x"]).sizes.summary.iloc[0]
    assert summary.strategy == "adjust" and "adjusts for the marker is smaller" in summary.statement


def test_prices(study, analysed):
    effects = analysed(*study).effects

    def summary(screen, objective):
        sizes = size_tables(effects, Sizing(cost_screen=screen, cost_participant=1000, objective=objective))
        assert sizes.enrichment.cost[0] == 1000 * sizes.enrichment.n_total[0]
        return sizes.summary.iloc[0], sizes.enrichment.cost[0]

    (smallest, everyone), (cheapest, _) = summary(1500, "size"), summary(1500, "cost")
    assert cheapest.cost < min(smallest.cost, everyone) and cheapest.keep > smallest.keep
    (dear, everyone), (refused, _) = summary(20_000, "size"), summary(20_000, "cost")
    assert dear.cost > everyone and f"cheapest trial, at {everyone:,.0f}, enrols everyone" in dear.statement
    assert (refused.keep, refused.cost, refused.strategy, refused.demonstrated) == (
        1,
        everyone,
        "everyone",
        False,
    )


def test_a_fixed_effect_gains_only_from_a_smaller_variance(study, analysed):
    result = analysed(*study)
    row, curve = protocols(result.effects, Sizing())[0], result.sizes.enrichment
    advised = curve.set_index("rule").loc[result.sizes.summary.rule[0]]
    assert row["n_fixed_effect"] == pytest.approx(
        curve.n_per_arm[0] * (advised.sd_change / curve.sd_change[0]) ** 2, abs=1
    )
    assert f"needs {row['n_fixed_effect']} per arm" in row["paragraph"]


def test_confirmation_leaves_out_those_who_found_the_rule(table, tmp_path):
    visits = table(studies.weak_markers, 1200)
    first = visits[visits.subject < "s0600"]
    found = enrich(first, first, tmp_path / "found", Enrich(**USUAL, combine=COMBINED))
    settings = Enrich(**USUAL, rule_from=str(tmp_path / "found"))
    tested = enrich(visits, visits, tmp_path / "tested", settings)
    assert tested.tables["exclusions"].values.tolist() == [
        ["y", "among those in whom the rule was found", 600]
    ]
    (rule,), wide = read_rules(tmp_path / "found"), visits[visits.subject >= "s0600"].groupby("subject")
    change = (wide.y.last() - wide.y.first())[rule.bounds[0].holds(rule.scores["risk"].of(wide.first()))]
    summary, everyone = tested.sizes.summary.iloc[0], tested.effects.curves[0]
    assert summary.rule == found.sizes.summary.rule[0] and summary.demonstrated
    assert summary.reduction == pytest.approx((change.mean() / change.std() / everyone["effect"]) ** 2)
    with pytest.raises(UserError, match="confirmed in other subjects"):
        enrich(
            visits,
            visits,
            tmp_path / "again",
            settings.model_copy(update={"rule_from": str(tmp_path / "tested")}),
        )
    with pytest.raises(UserError, match="found"):
        enrich(visits, visits, tmp_path / "found", settings, overwrite=True)


def test_a_confirmed_rules_interval_holds_its_truth():
    assert np.mean(list(studies.confirmed(60, studies.middle_third, {"keep": ["x=middle"]}, 400, 200))) >= 0.9


def test_a_result_of_format_1_keeps_its_summary_and_gives_its_rule(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/1-study.zip", tmp_path)
    folder = next(tmp_path.rglob("effects.json")).parent
    saved, summary = pd.read_csv(folder / "summary.csv"), size_tables(read_effects(folder), Sizing()).summary
    numbers = saved.columns.drop("statement")
    pd.testing.assert_frame_equal(summary[numbers], saved[numbers], check_dtype=False)
    assert [rule.bounds[0].limit for rule in read_rules(folder)] == saved.query(
        "best_keep < 1"
    ).best_cutoff.tolist()


def test_a_rule_on_two_columns_can_adjust_for_both(study, analysed):
    options = {"rule": ["score<=0.5", "noise<=1"], "design": "ancova"}
    plain, adjusted = (
        analysed(*study, **options, adjust_marker=own).sizes.enrichment for own in (False, True)
    )
    assert adjusted.n_without_marker.tolist() == plain.n_per_arm.tolist()
    assert (adjusted.n_per_arm < plain.n_per_arm).all()
