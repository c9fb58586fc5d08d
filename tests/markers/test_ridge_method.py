import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV

from distmarker import TrainSettings, score, train
from distmarker.markers.ridge import path
from tests.markers.cohorts import GROUPS, plain


def adjusted(x, design, rows=slice(None)):
    return x - design @ np.linalg.lstsq(design[rows], x[rows])[0]


@pytest.mark.parametrize("voxels", [8, 300], ids=["narrow", "wide"])
def test_held_out_fits_equal_refitting_without_each_group(rng, voxels):
    groups = rng.integers(25, size=50)
    x, design = rng.normal(size=(50, voxels)), np.column_stack([np.ones(50), rng.normal(size=50)])
    y = x[:, 0] + design[:, 1] + rng.normal(size=50)
    left = adjusted(x, design)
    spectrum = path.Spectrum.of_scans(left) if voxels == 8 else path.Spectrum.of_gram(left @ left.T)
    found, expected = path.solve(spectrum, design, y, groups), np.empty(50)
    ridge = Ridge(found.penalty * np.square(left).sum(1).mean(), fit_intercept=False)
    for held in groups == np.unique(groups)[:, None]:
        own = adjusted(x, design, ~held)
        expected[held] = ridge.fit(own[~held], y[~held]).predict(own[held])
    np.testing.assert_allclose(found.held_out, expected, atol=1e-5)
    np.testing.assert_allclose(found.coefficients @ left, ridge.fit(left, y).coef_, atol=1e-8)


@pytest.mark.parametrize("voxels", [20, 40_000], ids=["narrow", "wide"])
def test_the_model_is_scikit_learns_tuned_ridge_and_holds_no_scan(tmp_path, rng, voxels):
    y = np.arange(80) % 2
    x = (
        50 + rng.normal(size=(80, voxels)) + np.outer(y + rng.normal(size=80), rng.normal(size=voxels) / 9)
    ).astype("f4")
    cohort = plain(tmp_path / "cohort", x, y)
    model = train(cohort[:60], tmp_path / "model", TrainSettings(**GROUPS, method="ridge", scaling="none"))
    unit = x[:60].var(0, dtype=float).sum()
    expected = RidgeCV(unit * path.PENALTIES).fit(x[:60].astype(float), y[:60])
    assert model.record["penalty"] == pytest.approx(expected.alpha_ / unit)
    weights = model.modality("x").load("ridge")["weights"]
    np.testing.assert_allclose(weights, expected.coef_, atol=1e-4 * np.abs(expected.coef_).max())
    scores = score(model, cohort[60:])["score"]
    logits, theirs = np.log(scores / (1 - scores)), expected.predict(x[60:].astype(float))[:, None]
    assert LinearRegression().fit(theirs, logits).score(theirs, logits) > 1 - 1e-7
    assert sum(len(model.folder.read(name)) for name in model.record["files"]) < 16 * voxels + 100_000


def test_held_out_outputs_of_noise_do_not_follow_the_labels(rng):
    y, design, found = np.arange(30) % 2.0, np.ones((30, 1)), []
    for _ in range(40):
        x = adjusted(rng.normal(size=(30, 5000)), design)
        held_out = path.solve(path.Spectrum.of_gram(x @ x.T), design, y, np.arange(30)).held_out
        found.append(np.corrcoef(held_out, y)[0, 1])
    assert abs(np.mean(found)) < 0.15
