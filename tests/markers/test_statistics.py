import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference

from benchmarks.marker_checks import interval_coverage
from distmarker.markers import folds, link
from distmarker.markers.validation import metrics


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_folds_keep_groups_whole_and_classes_even(seed, count):
    rng = np.random.default_rng(seed)
    groups = rng.integers(40, size=90)
    y = (groups % 3 == 0).astype(float)
    drawn = folds.stratified(y, groups, count, rng)
    assert all(len(set(drawn[groups == group])) == 1 for group in set(groups))
    for label in (0, 1):
        assert np.ptp(np.bincount(drawn[y == label], minlength=count)) <= np.bincount(groups).max()


def test_links_pass_through_other_rows():
    groups = folds.linked(np.array([0, 0, 1, 2, 2, 3]), np.array([0, 1, 2, 3, 1, 4]))
    assert groups.tolist() == [0, 0, 1, 0, 0, 2]


def test_shuffles_move_whole_groups_within_strata(rng):
    groups = np.arange(60) // 2
    y, strata = (groups % 3 == 0).astype(float), groups % 2
    shuffled = folds.shuffled(y, groups, strata, rng)
    assert (shuffled != y).any() and (shuffled[::2] == shuffled[1::2]).all()
    assert shuffled[strata == 0].sum() == y[strata == 0].sum()


def test_auc_and_accuracy_match_scikit_learn(rng):
    y = (rng.random(80) < 0.3).astype(float)
    scores = expit(rng.normal(size=80) + y).round(1)
    found = metrics.auc(scores[None], np.zeros((1, 80)), y, np.arange(80), None)
    assert found.value == pytest.approx(reference.roc_auc_score(y, scores))
    summary = metrics.summary(scores[None], y)
    assert summary["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(y, scores >= 0.5))
    assert summary["sensitivity"] == pytest.approx(reference.recall_score(y, scores >= 0.5, pos_label=0))
    assert summary["specificity"] == pytest.approx(reference.recall_score(y, scores >= 0.5))
    assert summary["brier"] == pytest.approx(
        reference.brier_score_loss(y, scores, sample_weight=link.balanced(y))
    )


def test_repeats_and_repeated_scans_do_not_narrow_the_interval(rng):
    y, groups = np.arange(60) % 2.0, np.arange(60)
    scores = (rng.normal(size=60) + y)[None]
    once = metrics.auc(scores, np.zeros((1, 60)), y, groups, 0)
    often = metrics.auc(np.tile(scores, (5, 3)), np.zeros((5, 180)), np.tile(y, 3), np.tile(groups, 3), 0)
    assert often.margin == pytest.approx(once.margin)


def test_intervals_cover_the_true_auc():
    assert interval_coverage(shift=1.1, runs=60) >= 0.88


def test_the_link_matches_statsmodels(rng):
    y = (rng.random(200) < 0.3).astype(float)
    x = rng.normal(size=(200, 2)) + y[:, None]
    target = np.where(y == 1, 101 / 102, 1 / 102)
    expected = sm.GLM(target, sm.add_constant(x), sm.families.Binomial(), var_weights=link.balanced(y)).fit()
    np.testing.assert_allclose(link.calibrate(x, y), expected.params, rtol=1e-3)
    assert link.calibrate(-x, y)[1] > 0
