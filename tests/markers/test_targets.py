"""Numeric targets."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from distmarker import TrainSettings, UserError, score, train
from distmarker.markers import folds
from distmarker.markers.method import METHODS
from distmarker.markers.validation import regression
from tests.markers.cohorts import GROUPS, plain, quick


def measured(folder, rng, rows=160, scale=1.0):
    """A target around 1,000, of whose variance the scans can explain about 0.75."""
    truth = rng.normal(size=rows)
    x = 9 + rng.normal(size=(rows, 1200)) + 0.3 * np.outer(truth, rng.normal(size=1200))
    volume = 1000 + scale * 50 * (truth + 0.55 * rng.normal(size=rows))
    return plain(folder, x, np.arange(rows) % 2, volume=volume, age=rng.normal(size=rows)), volume


@pytest.mark.parametrize(
    "settings",
    [{"method": name} for name in METHODS] + [{"method": "mkl", "norm": 2}, {"holdout_folds": 0}],
    ids=str,
)
def test_a_score_is_the_prediction_in_the_targets_units(tmp_path, rng, settings):
    cohort, volume = measured(tmp_path / "cohort", rng)
    settings = TrainSettings(target="volume", **quick(settings.get("method", "rda")), **settings)
    predicted = score(train(cohort[:100], tmp_path / "model", settings), cohort[100:])["score"]
    assert reference.r2_score(volume[100:], predicted) > 0.55


def test_validation_reports_r2_as_scikit_learn_does(cli, cohort, tmp_path):
    flags = ["--target", "age", "--method", "ridge", "--method", "demographics", "--modality", "t1"]
    ran = cli("validate", cohort.folder, *flags, "--permutations", 4, "--out", tmp_path)
    assert (
        ran.status == 0
        and "R²" in ran.out
        and "predicted age within sites with an R²" in (tmp_path / "report.html").read_text()
    )
    metrics, tested = (
        pd.read_csv(tmp_path / "metrics.csv").set_index("method"),
        pd.read_csv(tmp_path / "folds.csv"),
    )
    found = metrics.loc["ridge"]
    assert found["r2"] == pytest.approx(reference.r2_score(tested["target"], tested["ridge"]))
    assert found["rmse"] == pytest.approx(
        reference.root_mean_squared_error(tested["target"], tested["ridge"])
    )
    assert 0 < found["r2_low"] < found["r2"] < found["r2_high"] < 1 and found["p_value"] == 0.2
    assert metrics.loc["demographics", "r2_low"] < 0  # Sex alone: the target is never its own baseline.


@pytest.mark.parametrize("signal", [0, 0.6, 1.5])
def test_intervals_cover_the_true_r2(rng, signal):
    groups, covered = np.arange(100), 0
    for _ in range(100):
        x, scores, truths = rng.normal(size=(100, 10)), np.empty((1, 100)), []
        y = signal * x[:, 0] + rng.normal(size=100)
        for held in groups % 5 == np.arange(5)[:, None]:
            w = np.linalg.solve(x[~held].T @ x[~held] + 20 * np.eye(10), x[~held].T @ y[~held])
            scores[0, held] = x[held] @ w
            truths.append(1 - (1 + np.square(w - signal * np.eye(10)[0]).sum()) / (1 + signal**2))
        low, high = regression.r2(scores, y, groups, 0).interval(100)
        covered += low <= np.mean(truths) <= high
    assert covered >= 90


def test_folds_share_a_skewed_target_evenly(rng):
    y = np.maximum(rng.normal(size=200) - 1, 0)
    drawn = folds.stratified(folds.strata(y, True), np.arange(200), 5, rng)
    assert np.ptp(np.bincount(drawn[y > 0])) <= 1


def test_unusable_targets_are_refused(tmp_path, rng):
    cohort, _ = measured(tmp_path / "cohort", rng, 30, scale=0)
    for settings, message in [
        ({"target": "volume"}, "known and varies"),
        ({"target": "diagnosis"}, "diagnosis"),
        ({"target": "age", "adjust": ["age"]}, "would remove all"),
    ]:
        with pytest.raises(UserError, match=message):
            train(cohort, tmp_path / "model", TrainSettings(**settings))
    with pytest.raises(ValueError, match="leave out --label"):
        TrainSettings(**GROUPS, target="age")
    with pytest.raises(ValueError, match="--case: Field required"):
        TrainSettings(label="diagnosis", control="CN")
