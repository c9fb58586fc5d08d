"""Outcomes that are made of several columns."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize

from distmarker.trials.follow_up.composite import sensitive_weights

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
USUAL = {"outcome": [], "marker": ["x"], "worse": ["recall=down", "errors=up", "noise=up"]}
COVARIANCE, DECLINES = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]), np.array([0.6, 0.5, 0])


def cohort(seed, subjects=600):
    random = np.random.default_rng(seed)
    start = random.normal(size=(subjects, 3))
    values = np.vstack([start, start + random.multivariate_normal(DECLINES, COVARIANCE, subjects)])
    table = pd.DataFrame(values * [-3, 10, 1] + 50, columns=["recall", "errors", "noise"])
    people = {
        "subject": [f"s{n:04}" for n in range(subjects)] * 2,
        "x": np.tile(random.normal(size=subjects), 2),
    }
    return table.assign(months=np.repeat([0, 24], subjects), **people)


def test_given_weights_are_of_baseline_z_scores_that_point_one_way(analysed):
    table = cohort(0)
    start = table.query("months == 0")
    recall, errors = ((table[name] - start[name].mean()) / start[name].std() for name in ("recall", "errors"))
    by_hand = table.assign(both=(3 * recall - errors) / 4)
    built = analysed(
        table, table, **USUAL | {"worse": USUAL["worse"][:2]}, composite=["both=recall:3,errors"]
    )
    expected = analysed(by_hand, by_hand, outcome=["both"], marker=["x"], worse=["both=down"])
    assert_frame_equal(built.sizes.enrichment, expected.sizes.enrichment)
    assert built.effects.outcomes[0]["parts"] == {"recall": 0.75, "errors": 0.25}


def test_the_most_sensitive_weights_maximise_mean_over_sd():
    declines = np.random.default_rng(1).multivariate_normal(DECLINES + 0.2, COVARIANCE, 200)
    best = minimize(lambda w: -(declines @ w).mean() / (declines @ w).std(), np.ones(3), tol=1e-12).x
    weights = sensitive_weights(declines)
    np.testing.assert_allclose(weights / weights.sum(), best / best.sum(), rtol=1e-4)


def test_learned_weights_reach_the_best_size(analysed):
    table = cohort(2, 3000)
    options = USUAL | {"composite": ["all=recall,errors,noise"], "resamples": 200}
    equal, learned = (analysed(table, table, **options, learn_weights=own).effects for own in (False, True))
    assert learned.curves[0]["effect"] ** 2 == pytest.approx(
        DECLINES @ np.linalg.solve(COVARIANCE, DECLINES), rel=0.12
    )
    assert learned.curves[0]["effect"] > 1.1 * equal.curves[0]["effect"]
    assert abs(learned.outcomes[0]["parts"]["noise"]) < 0.06


def test_weights_learned_from_noise_find_no_decline(analysed):
    names, effects = [f"part{n}" for n in range(6)], []
    for seed in range(8):
        table = cohort(seed, 60)[["subject", "months", "x"]]
        table[names] = np.random.default_rng(seed).normal(size=(120, 6))
        options = {"composite": [f"all={','.join(names)}"], "worse": ["all=up"], "learn_weights": True}
        effects.append(analysed(table, table, **USUAL | options).effects.curves[0]["effect"])
    assert np.mean(effects) < 0.08  # Judged on the subjects who taught them, it is about 0.25.


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"composite": ["all=recall"]}, "two or more different columns"),
        ({"composite": ["all=recall,errors:-1"]}, "above 0"),
        ({"composite": ["noise=recall,errors"], "worse": ["recall=down", "errors=up"]}, "another name"),
        ({"composite": ["all=recall,erors"], "worse": ["all=up"]}, "Did you mean 'errors'"),
        ({"composite": ["all=recall,noise"]}, "--worse 'noise=up'"),
        ({"composite": ["all=recall:2,errors"], "learn_weights": True}, "without weights"),
        ({"composite": ["all=recall,errors"], "design": "survival"}, "for an event"),
        ({}, "Give an --outcome"),
    ],
)
def test_mistakes(analysed, settings, message):
    with pytest.raises(ValueError, match=message):
        analysed(table := cohort(3, 200), table, **{"outcome": [], "marker": ["x"]} | settings)
