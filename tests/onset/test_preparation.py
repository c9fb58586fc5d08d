"""Adjustment, selection, splits and the search for columns that give the target away."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from distmarker.onset.data import Data
from distmarker.onset.leaks import giveaways
from distmarker.onset.learn import held_out_folds, learn_and_assess
from distmarker.onset.preparation import Preparation, choose_features
from distmarker.onset.sample import Sample, deal
from distmarker.onset.tasks import drive
from distmarker.settings.onset import KernelSearchSettings


def data(x, y, confounders=None, groups=None):
    confounders = np.empty((len(y), 0)) if confounders is None else confounders
    groups = np.arange(len(y)) if groups is None else groups
    return Data(x, confounders, y, groups, tuple(f"x{j}" for j in range(x.shape[1])))


def test_features_become_standardised_least_squares_residuals():
    rng = np.random.default_rng(0)
    confounders = rng.normal([70, 1.5e6], [8, 1e5], (60, 2))
    x = confounders @ [[-30, 2], [0.004, 0]] + rng.normal(size=(60, 2)) * [300, 5]
    x[3, 0] = x[50, 0] = np.nan
    prepared = Preparation.learn(data(x[:40], x[:40, 1], confounders[:40])).features(x, confounders)
    for j in range(2):
        fit = sm.OLS(x[:40, j], sm.add_constant(confounders[:40]), missing="drop").fit()
        expected = (x[:, j] - fit.predict(sm.add_constant(confounders))) / fit.resid.std()
        np.testing.assert_allclose(prepared[:, j], np.nan_to_num(expected), atol=1e-7)


@pytest.mark.parametrize(
    ("effect", "needed"),
    [
        (lambda x: x[:, 1] ** 2, {1}),
        (lambda x: 1.5 * np.cos(9 * x[:, 1]), {1}),
        (lambda x: x[:, 1] * x[:, 2], {1, 2}),
        (lambda x: x[:, 1] * x[:, 2] * x[:, 3], {1, 2, 3}),
        (lambda x: 5 * np.abs(x[:, 1]) + 0.7 * np.cos(2 * x[:, 2]), {1, 2}),
    ],
)
def test_selection_keeps_what_matters_only_non_linearly(effect, needed):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, (300, 40))
    kept = choose_features(data(x, x[:, 0] + effect(x) + 0.3 * rng.normal(size=300)), KernelSearchSettings())
    assert needed | {0} <= set(kept)
    assert len(kept) <= 25


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 6), st.integers(5, 40))
def test_splits_keep_subjects_whole_and_blocks_keep_visits_apart(groups, parts, most):
    groups = np.array(groups)
    part = deal(groups, parts, np.random.default_rng(0))
    assert all(len(set(part[groups == group])) == 1 for group in groups)
    assert len(set(part)) == min(parts, len(set(groups)))
    blocks = Sample(groups[:, None], np.arange(len(groups)), groups).blocks(most)
    assert sorted(np.concatenate([block.y for block in blocks])) == list(range(len(groups)))
    assert all(block.units == len(block) <= most for block in blocks)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_held_out_rows_take_no_part_in_their_own_prediction(preset):
    rng = np.random.default_rng(0)
    x, confounders, groups = rng.normal(size=(60, 12)), rng.normal(size=(60, 1)), np.arange(60) // 2
    y = x[:, 0] + 0.3 * rng.normal(size=60)
    settings = KernelSearchSettings(preset=preset, max_layers=1, restarts=0)
    fold_of = held_out_folds(data(x, y, groups=groups), settings, 2)

    def first_prediction():
        folds = drive(learn_and_assess(data(x, y, confounders, groups), settings, fold_of))[1]
        return folds[0].kernels, {name: (one.mean[0], one.sd[0]) for name, one in folds[0].forecasts.items()}

    before, held = first_prediction(), np.flatnonzero(fold_of == 0)
    y[held], x[held[1:]], confounders[held[1:]] = 50 * rng.normal(size=len(held)), 9, -9
    assert first_prediction() == before


@pytest.mark.parametrize("others", [3, 300])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_difference_that_gives_the_target_away_is_found(others, rounded):
    rng = np.random.default_rng(0)
    age, years = rng.uniform(60, 90, 100), rng.uniform(0, 15, 100)
    x = np.column_stack([rng.normal(size=(100, others)), age, age + years])
    x = x.round() if rounded else x
    x[rng.random(x.shape) < 0.1] = np.nan
    assert giveaways(x, years) == [others, others + 1]
    assert giveaways(x[:, :-1], years) == []


def test_copies_and_sums_are_found_and_good_predictors_are_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 8))
    assert giveaways(x, 12 * x[:, 3] + 1) == [3]
    assert giveaways(x, x[:, [1, 4, 5, 7]].sum(1)) == [1, 4, 5, 7]
    assert giveaways(x, x[:, 3] + 0.02 * rng.normal(size=100)) == []
    assert giveaways(x > 0, 9.0 * (x[:, 0] > 0) + 0.3 * rng.normal(size=100)) == []
